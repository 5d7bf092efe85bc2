// See `crates/worker/src/corrections`.

declare module "ext:core/ops" {
  export function op_clinch_is_absent(path: string): boolean;
  /** It does nothing unless the kernel confines the process. */
  export function op_clinch_leave_checks_to_kernel(isOn: boolean): void;
  /** Gives null if the file's folder does not exist. */
  export function op_clinch_without_links(path: string): string | null;
  /** Gives true once there is a message, and false if none can come. */
  export function op_clinch_port_ready(port: number): Promise<boolean>;
  export function op_message_port_recv_message_sync(port: number): object | null;
}
