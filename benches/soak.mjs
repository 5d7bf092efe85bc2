// The soak of `clinch serve` that the tests run briefly, at full length on the release build.

import { join } from "node:path";
import { binary, newFolder, root, time } from "./common.mjs";

const script = join(root, "tests/peer/serve/soak.mjs");
const options = { cwd: newFolder(), home: newFolder(), env: { CLINCH_BINARY: binary } };
process.stdout.write((await time(process.execPath, [script, "100000"], options)).stdout);
