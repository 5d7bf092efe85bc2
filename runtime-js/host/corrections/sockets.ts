/** Makes a socket's handle answer a refusal as libuv would, with a status. */
export function refuseByStatus(handle: Record<string, (...args: unknown[]) => number>): void {
  const EACCES = -13;
  for (const name of ["bind", "bind6", "bindWithFlags", "connect", "connect6", "listen"]) {
    const method = handle[name];
    if (!method) continue;
    handle[name] = function (...args) {
      try {
        return method.apply(this, args);
      } catch (error) {
        if ((error as Error).name === "NotCapable") return EACCES;
        throw error;
      }
    };
  }
}
