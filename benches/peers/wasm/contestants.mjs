// losskit's module and onnxruntime-web in one process, which speaks the protocol of worker.py.
// Each call takes typed arrays and returns a new one, so both copy into and out of their memory.
import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";

const [modulePath, packages, python] = process.argv.slice(2);
const ort = createRequire(join(packages, "package.json"))("onnxruntime-web");
ort.env.wasm.numThreads = 1;
const compiled = new WebAssembly.Module(readFileSync(modulePath));

function losskit({ operation, shape: [rows, columns, pixels = 1], logits, classes }) {
  const { exports } = new WebAssembly.Instance(compiled);
  const job = exports.new_job(rows, columns, pixels);
  const run = exports[operation.replace("-", "_")];
  const { buffer } = exports.memory;
  const ownLogits = new Float32Array(buffer, exports.logits(job), logits.length);
  const ownClasses = new BigInt64Array(buffer, exports.classes(job), rows);
  const out = new Float32Array(buffer, exports.out(job), classes ? 1 : logits.length);
  return () => {
    ownLogits.set(logits);
    if (classes) ownClasses.set(classes);
    run(job);
    return out.slice();
  };
}

async function onnxruntime({ fields, shape, logits, classes }) {
  const script = fileURLToPath(new URL("../onnx_model.py", import.meta.url));
  const session = await ort.InferenceSession.create(execFileSync(python, [script, ...fields]));
  const feeds = { logits: new ort.Tensor("float32", logits, shape) };
  if (classes) feeds.classes = new ort.Tensor("int64", classes, [classes.length]);
  return async () => (await session.run(feeds)).out.data;
}

async function load(fields, directory) {
  const [operation, , , rows, columns, , , , pixels] = fields;
  const read = (Type, name) => new Type(new Uint8Array(readFileSync(join(directory, name))).buffer);
  const job = {
    fields,
    operation,
    shape: (pixels > 1 ? [rows, columns, pixels] : [rows, columns]).map(Number),
    logits: read(Float32Array, "logits"),
    classes: operation === "softmax" ? read(BigInt64Array, "classes") : null,
  };
  const copy = new Float32Array(job.logits.length);
  return { losskit: losskit(job), "onnxruntime-web": await onnxruntime(job), copy: () => copy.set(job.logits) };
}

async function check(call, file) {
  const result = await call();
  const isLoss = result.length === 1;
  writeFileSync(file, Float64Array.from(isLoss ? [] : result));
  return isLoss ? result[0] : 0;
}

async function time(call, calls) {
  const start = process.hrtime.bigint();
  for (let done = 0; done < calls; done++) await call();
  return process.hrtime.bigint() - start;
}

console.log(`simd128 under Node ${process.versions.node}`);
let entries = {};
for await (const line of createInterface({ input: process.stdin })) {
  const [request, ...fields] = line.split("\t");
  if (request === "load") {
    entries = await load(fields.slice(0, -1), fields.at(-1));
    console.log(Object.keys(entries).join("\t"));
  } else {
    const call = Object.values(entries)[fields[0]];
    console.log(String(await (request === "check" ? check(call, fields[1]) : time(call, Number(fields[1])))));
  }
}
