// For `node --import`: has a server take a free port on loopback, whatever it asks for, and print
// its origin. It ends with its input.

import { Server } from "node:net";

const { listen } = Server.prototype;
Server.prototype.listen = function () {
  return listen.call(this, 0, "127.0.0.1", () => {
    console.log(`http://127.0.0.1:${this.address().port}`);
  });
};
process.stdin.on("end", process.exit).resume();
