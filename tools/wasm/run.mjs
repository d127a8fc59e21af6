// Runs a Rust program's `main`. With a second argument it is a WASI program, and that is its /run.
import { readFileSync } from "node:fs";
import { WASI } from "node:wasi";

const [program, directory] = process.argv.slice(2);
const wasi = directory && new WASI({ version: "preview1", preopens: { "/run": directory }, returnOnExit: true });
const { instance } = await WebAssembly.instantiate(readFileSync(program), wasi?.getImportObject());
process.exitCode = wasi ? wasi.start(instance) : instance.exports.main(0, 0);
