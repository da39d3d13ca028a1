// Runs Perfetto's trace processor, which its UI carries as WebAssembly. The argument is the folder with
// engine_bundle.js. Requests come from stdin and replies go to stdout, both as a TraceProcessorRpcStream.
"use strict";
const fs = require("fs");
const path = require("path");

const folder = process.argv[2];
const requests = fs.readFileSync(0);
// Optimising the engine costs more than it saves on a small trace.
if (requests.length < 1 << 20) require("v8").setFlagsFromString("--liftoff-only");

class FileRequest {
  open(_method, url) {
    this.file = path.join(folder, path.basename(url));
  }
  send() {
    this.response = fs.readFileSync(this.file);
  }
}

// The bundle expects to be a web worker, so it gets the few globals that it looks for.
const quiet = () => {};
const scope = {
  self: { location: { href: "http://127.0.0.1/" } },
  WorkerGlobalScope: class {},
  XMLHttpRequest: FileRequest,
  process: undefined,
  console: { log: quiet, warn: quiet, error: quiet },
};
const bundle = fs.readFileSync(path.join(folder, "engine_bundle.js"), "utf8");
new Function(...Object.keys(scope), bundle)(...Object.values(scope));

setImmediate(() => {
  const replies = [];
  const port = { postMessage: (bytes) => replies.push(bytes) };
  scope.self.onmessage({ data: port });
  port.onmessage({ data: requests });
  // Exit at once, without waiting for compilation in the background.
  process.stdout.write(Buffer.concat(replies), () => process.exit(0));
});
