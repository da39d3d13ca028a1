// What the command sends. Times are nanoseconds from the start of the trace.

interface Gap {
  from: number;
  to: number;
  reason: 'paused' | 'dropped' | 'damaged' | 'stopped';
}

interface Track {
  key: string;
  title: string;
  kind: 'thread' | 'device' | 'tasks' | 'counter';
  lanes: number;
  events: number;
  gaps: Gap[];
  /** A counter's least and greatest. */
  values?: [number | null, number | null];
}

interface Process {
  key: string;
  title: string;
  host: string;
  end: number;
  /** What is to be said at its end, unless it ended well. */
  ending: string | null;
  gaps: Gap[];
  tracks: Track[];
}

interface Layout {
  start: number;
  end: number;
  /** Where the view starts unless the address says otherwise. */
  first_view: number;
  is_running: boolean;
  about: string[];
  notes: string[];
  /** How many events began in each step. */
  overview: { start: number; step: number; counts: number[] };
  processes: Process[];
}

interface Status {
  title: string;
  bytes: number;
  progress: number;
  /** How often the trace has been indexed. */
  version: number;
  error: string | null;
}

/**
 * One event, or the longest of several, and then their sum, which starts `before` it. `flags` is twice the number of its
 * kind, and 1 more if it is unfinished. A counter's box always has the sum, and its values.
 */
type Box = [
  start: number,
  duration: number,
  name: number,
  flags: number,
  count?: number,
  busy?: number,
  before?: number,
  span?: number,
  low?: number | null,
  high?: number | null,
  last?: number | null,
];

interface LaneRequest {
  track: string;
  lane: number;
  bins: number;
}

interface Tile {
  lanes: Box[][];
  names: Record<number, string>;
}

interface LaneBoxes {
  boxes: Box[];
  names: Record<number, string>;
}

interface EventAddress {
  track: string;
  lane: number;
  start: number;
}

interface Reference extends EventAddress {
  duration: number;
  name: string;
  /** When it was submitted, or its link was taken. */
  origin?: number | null;
}

interface Details {
  event: Reference;
  name: string;
  kind: string;
  unfinished: boolean;
  thread?: string;
  process: string;
  id?: number;
  domain?: string;
  source?: string;
  site?: string | null;
  self_ns?: number | null;
  cpu_ns?: number | null;
  alloc_bytes?: number | null;
  alloc_calls?: number | null;
  poll_count?: number;
  busy_ns?: number;
  value?: string | null;
  args?: [string, string][];
  parent?: Reference | null;
  task?: Reference | null;
  cause?: Reference | null;
  cause_name?: string | null;
  effects?: Reference[];
  polls?: Reference[];
  /** Whether those two lists are cut short. */
  has_more?: boolean;
}

interface SearchRequest {
  pattern: string;
  is_backward: boolean;
  after: EventAddress | null;
  from: number;
}

interface SearchResult {
  /** Not known in a report that sums events up. */
  matches: number | null;
  found: Details | null;
}

/** The command, or the data within a report. */
interface TraceSource {
  tile(from: number, to: number, lanes: LaneRequest[]): Promise<Tile>;
  event(address: EventAddress): Promise<Details | null>;
  call(call: Call, kind: string): Promise<Details | null>;
  search(request: SearchRequest): Promise<SearchResult>;
}

interface Call {
  start: number;
  duration: number;
  process: string;
  tid: number;
  name_id: number;
  unfinished?: boolean;
  args?: [string, string][];
  children?: [name: string, calls: number, total: number][];
}

/** Its figures have the names that they have in a JSON report. */
interface Row {
  name: string;
  /** A kernel's name, abridged. */
  brief?: string;
  domain?: string;
  kind?: string;
  site?: string;
  group?: string;
  bins?: number[];
  slowest?: Call[];
  [figure: `${string}_${string}`]: number | undefined;
  calls?: number;
  unfinished?: number;
  bytes?: number;
  failed?: number;
}

interface FlameBox extends Row {
  parent: number | null;
  width_ns: number;
}

interface GpuDevice {
  device: string;
  host: string;
  ranks: number[];
  span_ns: number;
  compute_ns: number;
  communication_ns: number;
  copy_ns: number;
  idle_ns: number;
  idle_in: { name: string; ns: number }[];
  long_gaps: { at_ns: number; ns: number }[];
  short_kernels: { name: string; launches: number; kernel_ns: number; launch_ns: number }[];
}

interface GpuAccount {
  gpu: GpuDevice[];
  blocking_calls: { range: string; call: string; calls: number; ns: number }[];
  collectives: { rank: number; collectives: number; last: number; caused_wait_ns: number; waited_ns: number }[];
  gpu_notes: string[];
}

interface Metric {
  heading: string;
  field: string;
  unit: 'Count' | 'Nanoseconds' | 'Bytes' | 'BytesPerSecond' | 'CounterValue';
}

interface Summary {
  notes: string[];
  limits: string[];
  metrics: Metric[];
  rows: Row[];
  tree: FlameBox[];
  imbalance: Row[];
  gpu: GpuAccount | null;
}

/** A report's timeline. The tile has every lane of the layout, in order. */
interface Outline {
  layout: Layout;
  tile: Tile;
  limits: string[];
}

type Stretch = [from: number, to: number];
