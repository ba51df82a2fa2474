// Loads a library when it is first needed, and runs its work in slices that leave the page responsive.
// The work cannot go to a worker, because starting one needs a Trusted Types policy and the page allows none.

// A reply is drawn anew when it is complete. Even a long one fits in this time, and so keeps its colours.
const AT_ONCE_MS = 150;
const SLICE_MS = 30;

const waiting = [];
let spentMs = 0;
let nextSlice = null;

/**
 * Returns `use(work, signal)`, which calls `work` with the library's default export: at once if it is loaded
 * and there is time, and otherwise later, unless `signal` is aborted by then.
 */
export function lazyLibrary(load) {
  let library, loading;
  return function use(work, signal) {
    if (signal.aborted) return;
    if (library) return runOrPostpone({ work: () => work(library), signal });
    loading ??= load().then((module) => (library = module.default));
    // Without the library the source stays in view, which loses nothing.
    loading.then(
      () => use(work, signal),
      () => (loading = null),
    );
  };
}

function runOrPostpone(job) {
  nextSlice ??= setTimeout(startSlice);
  if (spentMs < AT_ONCE_MS) run(job);
  else waiting.push(job);
}

function run({ work, signal }) {
  const start = performance.now();
  if (!signal.aborted) work();
  spentMs += performance.now() - start;
}

function startSlice() {
  spentMs = 0;
  nextSlice = waiting.length ? setTimeout(startSlice) : null;
  // The newest first: it is at the end of the conversation, where the reader is.
  while (waiting.length && spentMs < SLICE_MS) run(waiting.pop());
}
