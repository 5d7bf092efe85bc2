// The ids of agents, runs and messages.

export function newId(prefix: string, length = 8): string {
  const bytes = crypto.getRandomValues(new Uint8Array(length));
  return `${prefix}_${Array.from(bytes, (byte) => (byte % 36).toString(36)).join("")}`;
}
