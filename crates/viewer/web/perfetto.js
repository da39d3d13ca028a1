// Perfetto takes a trace from the page that holds it, once it has answered PING with PONG. The trace goes from the command
// to the browser, and no further.

/** @param {string} name */
async function get(name) {
  const response = await fetch(name);
  if (!response.ok) throw new Error(`${name}: ${response.statusText}`);
  return response;
}

const [status, help] = document.querySelectorAll('p');
const [frame] = document.querySelectorAll('iframe');
try {
  const { ui, title } = await (await get('settings')).json();
  const { href, origin } = Object.assign(new URL(ui, location.href), { hash: '#!/viewer' });
  document.title = `${title} · rangemark`;
  frame.src = href;
  const pinging = setInterval(() => frame.contentWindow?.postMessage('PING', origin), 100);
  const waiting = setTimeout(() => (help.hidden = false), 5000);
  await new Promise((ready) =>
    addEventListener('message', (event) => {
      if (event.source === frame.contentWindow && event.data === 'PONG') ready(null);
    }),
  );
  clearInterval(pinging);
  clearTimeout(waiting);
  const buffer = await (await get('trace.pftrace')).arrayBuffer();
  frame.contentWindow?.postMessage({ perfetto: { buffer, title, fileName: 'trace.pftrace' } }, origin, [buffer]);
  status.hidden = help.hidden = true;
} catch (error) {
  status.textContent = `Cannot load the trace (${error}). Is rangemark view still running?`;
}
