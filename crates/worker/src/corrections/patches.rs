//! Changes to Deno's JavaScript, where it offers an embedder no hook. The build script applies them.
//!
//! `tests/node/cases` shows what most of them mend.

pub struct Patch {
    pub specifier: &'static str,
    /// Must occur exactly once, so that an upgrade cannot drop the patch unnoticed.
    pub find: &'static str,
    /// `$&` stands for what was found, and `$.` for the exports of `runtime-js/host/corrections`.
    pub replace: &'static str,
}

const fn patch(specifier: &'static str, find: &'static str, replace: &'static str) -> Patch {
    Patch {
        specifier,
        find,
        replace,
    }
}

pub const PATCHES: &[&[Patch]] = &[
    MODULES, PROCESSES, FILES, SOCKETS, HTTP, SQLITE, THREADS, WITNESS,
];

const MODULES: &[Patch] = &[
    // `require` learns TypeScript and `@cline/*` when it is first loaded, not at every start.
    patch(
        "node:module",
        "globalThis.nodeBootstrap = initialize;",
        "$& internals.clinch.extendRequire(Module);",
    ),
    // Deno takes bytecode before the code has run, when there is hardly any.
    patch(
        "node:module",
        "core.compileFunction(",
        "internals.clinch.compileCommonJs(",
    ),
    // Without Deno's own runner no test is run, and the script succeeds.
    patch(
        "ext:deno_node/testing.ts",
        "default: test,",
        "...$.declarers(mock),",
    ),
    // The clock of `plugin test` has to know when the next timer is due.
    patch(
        "ext:deno_node/testing.ts",
        "const mockTimers = new MockTimers();",
        "$& __bootstrap.internals.mockTimers = mockTimers;",
    ),
];

const SPAWN: &str = "ext:deno_node/internal/child_process.ts";
const STDIO: &str = "ext:deno_node/_process/streams.mjs";

const PROCESSES: &[Patch] = &[
    // Deno rewrites the arguments of `process.execPath` into its own. Ours takes Node's.
    patch(
        "ext:deno_node/child_process.ts",
        "if (Deno.build.standalone) {",
        "if (true) { args = nodeArgs; } else if (false) {",
    ),
    patch(
        SPAWN,
        "if (file === Deno.execPath() && !Deno.build.standalone) {",
        "return [file, args, false]; if (false) {",
    ),
    // Deno's audit does not see which program is run while all of them are allowed.
    patch(
        SPAWN,
        "if (typeof options.argv0 === \"string\") {",
        "$.noteSpawn(file, args); $&",
    ),
    // A program that failed to start has no process, and in Node these then do nothing.
    patch(SPAWN, "this.#process.ref();", "this.#process?.ref();"),
    patch(SPAWN, "this.#process.unref();", "this.#process?.unref();"),
    // Deno's `spawnSync` drops every failure to start but that of a missing program.
    patch(
        SPAWN,
        "result.error = _createSpawnError(\"ENOENT\", command, args, true);",
        "$& } else { result.error = err instanceof Deno.errors.NotCapable || err instanceof Deno.errors.PermissionDenied \
         ? _createSpawnError(\"EACCES\", command, args, true) : err;",
    ),
    // With `shell`, Deno quotes each argument, so that globs, pipes and variables mean nothing.
    patch(
        SPAWN,
        "const escapedParts = [",
        "const escapedParts = true ? [file, ...args] : [",
    ),
    // A thread has an environment of its own, which its children inherit.
    patch(
        SPAWN,
        "options.env || Deno.env.toObject()",
        "options.env || (__bootstrap.internals.__isWorkerThread ? process.env : Deno.env.toObject())",
    ),
    // Deno closes the channel when the child exits, and loses the messages that are still in it.
    patch(
        SPAWN,
        "if (this[kCanDisconnect]) {",
        "$& this.channel.refCounted(); } else if (false) {",
    ),
    patch(
        SPAWN,
        "readLoop();",
        "PromisePrototypeThen(readLoop(), () => target.connected && target.disconnect());",
    ),
    // Deno aborts the process if reading a message calls an op, as reading `process.env` does.
    patch(
        SPAWN,
        "let handleInfo = null;",
        "if (serialization === \"json\") message = JSON.parse(JSON.stringify(message)); $&",
    ),
    // A server on standard input ends when that closes. Node leaves the descriptor open.
    patch(STDIO, "decodeStrings: false,", "$& emitClose: true,"),
    patch(
        STDIO,
        "() => io.stdin?.close()",
        "() => io.stdin?.[io.UNREF]()",
    ),
];

const FS: &str = "ext:deno_node/fs.ts";

const NO_CALLBACK: &str = "if (!callback) throw new Error(\"No callback function supplied\");";
const NEEDS_CALLBACK: &str = "core.loadExtScript(\"ext:deno_node/internal/validators.mjs\").validateFunction(callback, \"cb\");";

const FILES: &[Patch] = &[
    // Code that takes `node:fs` for `node:fs/promises` is told so by Node.
    patch(
        FS,
        "const options = getOptions<FileOptions>(\n    optOrCallback,",
        "validateFunction(cb, \"cb\"); $&",
    ),
    patch(
        FS,
        "let firstNonExistent: string | undefined;\n  try {\n    firstNonExistent = recursive ? findFirstNonExistent(path) : undefined;\n  } catch (err) {\n    if (typeof callback",
        "validateFunction(callback, \"cb\"); $&",
    ),
    patch(
        "ext:deno_node/_fs/_fs_lstat.ts",
        NO_CALLBACK,
        NEEDS_CALLBACK,
    ),
    patch(
        "ext:deno_node/_fs/_fs_readdir.ts",
        NO_CALLBACK,
        NEEDS_CALLBACK,
    ),
    // Deno emits the failure to start a watch, so it passes the caller's `catch` and is fatal.
    patch(
        FS,
        "openError = makeWatchNodeError(e);",
        "throw makeWatchNodeError(e);",
    ),
    // Deno makes an error and drops it. Resolvers such as TypeScript's ask for thousands of absent files.
    patch(
        FS,
        "try {\n    const origin = Deno.statSync(path);",
        "if (options?.throwIfNoEntry === false && $.isAbsent(path)) return; $&",
    ),
    // Deno ignores `persistent`.
    patch(
        FS,
        "if (openError) {",
        "if (options?.persistent === false) fsWatcher.unref(); $&",
    ),
    // A file that is watched recursively would have an empty name.
    patch(
        FS,
        "relative(resolvedWatchPath, val.paths[0])",
        "$& || basename(val.paths[0])",
    ),
];

const NET: &str = "ext:deno_node/net.ts";

const SOCKETS: &[Patch] = &[
    // Deno throws a refusal from a later tick, where no `error` listener gets it.
    patch(
        "ext:deno_node/internal_binding/tcp_wrap.ts",
        "TCPWrap.prototype.isStreamBase = true;",
        "$& $.refuseByStatus(TCPWrap.prototype);",
    ),
    patch(
        "ext:deno_node/internal_binding/pipe_wrap.ts",
        "PipeWrap.prototype.isStreamBase = true;",
        "$& $.refuseByStatus(PipeWrap.prototype);",
    ),
    patch(
        "ext:deno_node/internal_binding/udp_wrap.ts",
        "throw e;",
        "return codeMap.get(\"EACCES\")!;",
    ),
    // Deno's native code drops what these callbacks throw, so a listener's mistake becomes a hang.
    patch(
        NET,
        "function _onconnection(",
        "_onconnection = $.reporting(_onconnection);
         _afterConnect = $.reporting(_afterConnect);
         _afterConnectMultiple = $.reporting(_afterConnectMultiple);
         _afterShutdown = $.reporting(_afterShutdown); $&",
    ),
    patch(
        NET,
        "this.emit(\"close\", isException);",
        "$.reporting(() => { $& })();",
    ),
    patch(
        "ext:deno_node/internal/stream_base_commons.ts",
        "function onWriteComplete(",
        "onWriteComplete = $.reporting(onWriteComplete); onStreamRead = $.reporting(onStreamRead); $&",
    ),
    patch(
        "ext:deno_node/_tls_wrap.js",
        "ssl.onerror = onerror;",
        "ssl.onerror = $.reporting(onerror); ssl.onhandshakedone = $.reporting(ssl.onhandshakedone);",
    ),
];

const SERVER: &str = "node:_http_server";

const HTTP: &[Patch] = &[
    // Deno sends a request again if its reused socket closes, even a POST that the caller aborted.
    // A client that times out by destroying its request then waits on the second one for ever.
    patch(
        "node:_http_client",
        "function canRetryRequest(req) {",
        "$& return false;",
    ),
    // When the parser reads the socket itself, it answers 400 for a handler that throws, loses the
    // codes of its errors, and ignores `pause`.
    patch(SERVER, "socket._handle?.isStreamBase &&", "false &&"),
    // Deno leaves a socket paused just when its answers have drained.
    patch(
        SERVER,
        "state.outgoingData += delta;",
        "$& return socketOnDrain(socket, state);",
    ),
    // Deno drops a kept-alive socket, and what is unread in it, if its server is not listening.
    patch(
        SERVER,
        "if (!server.listening) {",
        "if (!socket.setTimeout) {} else if (false) {",
    ),
    // Deno never discards a large body that nobody reads, which stalls the connection.
    patch(
        "node:_http_common",
        "stream._consuming = true;",
        "stream._consuming ||= stream.readableFlowing || stream.listenerCount('readable') > 0;",
    ),
    // A parser that has been freed may already serve another connection.
    patch(
        SERVER,
        "assert(googLength(d));",
        "if (parser.socket !== socket) return; $&",
    ),
    patch(
        SERVER,
        "const ret = parser.finish();",
        "const ret = parser.socket === socket && parser.finish();",
    ),
    patch(
        "node:_http_common",
        "return parser.onIncoming(",
        "return parser.onIncoming?.(",
    ),
];

const DATABASE: &str = "ext:deno_node/sqlite.ts";

const SQLITE: &[Patch] = &[
    // See `op_clinch_leave_checks_to_kernel`.
    patch(
        DATABASE,
        "return ReflectConstruct(",
        "return $.attachable(ReflectConstruct)(",
    ),
    patch(
        DATABASE,
        "const sqliteTypeSymbol =",
        "DatabaseSync.prototype.open = $.attachable(DatabaseSyncOp.prototype.open); $&",
    ),
    // Deno opens no path that has a link in it, and no URL for reading only.
    patch(
        DATABASE,
        "return parsedPath;",
        "return $.locateDatabase(parsedPath);",
    ),
];

const WORKERS: &str = "ext:deno_node/worker_threads.ts";

const THREADS: &[Patch] = &[
    // See `ports.rs`. Deno also drops the messages that arrive while nothing listens.
    patch(
        WORKERS,
        "port[nodeWorkerThreadCloseCb] = () => {",
        "$.startInPlace(port); $&",
    ),
    // Node's `once` can be chained.
    patch(WORKERS, "port.on(name, fn);", "return $&"),
    // Deno searches each message for ports, and would list the index of every byte in a buffer.
    patch(
        WORKERS,
        "|| seen.has(data)",
        "$& || ArrayBufferIsView(data)",
    ),
    // A port that a thread sends its parent would lack `on` and the rest of Node's methods.
    patch(
        WORKERS,
        "this.emit(\"message\", message);",
        "patchMessagePortIfFound(_transferables); $.emitThreadMessage(this, message);",
    ),
    // Deno keeps only the message of a thread's error, and drops the error if nothing listens.
    patch(
        WORKERS,
        "if (this.listenerCount(\"error\") > 0) {",
        "await this.#messageLoopPromise; $.emitThreadError(this, data); if (false) {",
    ),
    patch(
        WORKERS,
        "if (metadata.hasStdin) {",
        "$.forwardErrors(parentPort); $&",
    ),
    // Deno emits `exit` inside `terminate`, before the caller can listen for it.
    patch(
        WORKERS,
        "this.emit(\"exit\", 1);",
        "return new Promise((resolve) => lazyProcess().default.nextTick(() => { resolve(1); $& }));",
    ),
    // `parentPort` lacks `close` and `removeAllListeners`.
    patch(
        WORKERS,
        "parentPort.unref = () => {",
        "$.completeParentPort(parentPort, parentPortListeners); $&",
    ),
    // Deno also prints the output that the parent has asked to be given instead.
    patch(
        WORKERS,
        "hasStdin: !!options?.stdin,",
        "$& givesStdout: !!options?.stdout, givesStderr: !!options?.stderr,",
    ),
    patch(
        WORKERS,
        "const origStdoutWrite =",
        "$& metadata.givesStdout ? $.discardOutput :",
    ),
    patch(
        WORKERS,
        "const origStderrWrite =",
        "if (metadata.givesStdout || metadata.givesStderr) $.logThroughStreams();
         $& metadata.givesStderr ? $.discardOutput :",
    ),
];

/// A load that is to be recorded must not read the clock or chance unseen. Another context has both.
const WITNESS: &[Patch] = &[
    patch(
        "node:process",
        "export default process;",
        "internals.clinch.corrections.noteModule({ process }); $&",
    ),
    patch(
        "ext:deno_node/crypto.ts",
        "return {\n  default: defaultExport,",
        "$.noteModule({ crypto: defaultExport }); $&",
    ),
    patch(
        "ext:deno_node/vm.js",
        "function createContext(",
        "function createContext(...args) { $.noteObstacle(\"makes a context\"); return makeContext(...args); } function makeContext(",
    ),
];
