// Where Cline keeps its files. The environment is read on every call, since plugins change it.

export function resolveClineDir(): string {
  return variable("CLINE_DIR") ?? join(homeDirectory(), ".cline");
}

export function resolveClineDataDir(): string {
  return variable("CLINE_DATA_DIR") ?? join(resolveClineDir(), "data");
}

function homeDirectory(): string {
  return variable("HOME") ?? process.getBuiltinModule("node:os").homedir();
}

/** A blank variable counts as unset. */
function variable(name: string): string | undefined {
  return process.env[name]?.trim() || undefined;
}

function join(directory: string, name: string): string {
  return process.getBuiltinModule("node:path").join(directory, name);
}
