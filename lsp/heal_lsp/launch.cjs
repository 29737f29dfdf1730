// Starts pyright's language server with two changes to its world, neither of which LSP can express:
// its questions to a Python interpreter are answered from here, and it sees a candidate's new and deleted files.
const childProcess = require("child_process");
const fs = require("fs");
const path = require("path");

const [server, viewDescriptor] = process.argv.slice(2);
const real = { ...fs };

// The view is a file of JSON lines, of which the last holds. See view.py.
let view;
let offset = 0;
function current() {
  const size = real.fstatSync(+viewDescriptor).size;
  if (size > offset) {
    const fresh = Buffer.alloc(size - offset);
    real.readSync(+viewDescriptor, fresh, 0, fresh.length, offset);
    const whole = fresh.subarray(0, fresh.lastIndexOf("\n") + 1);
    if (whole.length) view = JSON.parse(whole.toString().split("\n").at(-2));
    offset += whole.length;
  }
  return view;
}

// No program is ever started: an interpreter would run the project's .pth files on the host.
const refuse = () => {
  throw new Error("heal starts no program for pyright");
};
for (const name of Object.keys(childProcess)) childProcess[name] = refuse;
childProcess.execFileSync = (_interpreter, args) =>
  JSON.stringify(args.at(-1).includes("version_info") ? current().version : { path: current().searchPaths, prefix: "" });

const isFolder = (name) => name in current().folders;
const kind = (folder) => ({ isFile: () => !folder, isDirectory: () => folder, isSymbolicLink: () => false });

// Sends what the view adds to `added`, and fails on what it deletes, as on any missing file.
function overlay(call, added) {
  return (name, ...rest) => {
    const text = current().files[name];
    if (text === null) return call("", ...rest);
    if (text !== undefined || (isFolder(name) && !real.existsSync(name))) return added(name, text);
    return call(name, ...rest);
  };
}
fs.existsSync = overlay(real.existsSync, () => true);
// A stranger's imports, settings and search paths can name any file, and a diagnostic would quote it.
const own = real.realpathSync(path.dirname(server));
function readPermitted(name, ...rest) {
  const only = current().confinedTo;
  const isInside = (folder) => real.realpathSync(name).startsWith(folder + path.sep);
  return real.readFileSync(!only || [only, own].some(isInside) ? name : "", ...rest);
}
fs.readFileSync = overlay(readPermitted, (_, text) => text);
fs.statSync = overlay(real.statSync, (_, text) => ({ ...kind(text === undefined), size: text?.length ?? 0 }));
fs.realpathSync = overlay(real.realpathSync, (name) => name);
fs.realpathSync.native = overlay(real.realpathSync.native, (name) => name);
fs.readdirSync = (folder, options) => {
  if (!isFolder(folder)) return real.readdirSync(folder, options);
  const changed = view.folders[folder];
  const kept = real.existsSync(folder) ? real.readdirSync(folder, { withFileTypes: true }) : [];
  const entries = [
    ...kept.filter((entry) => !changed.includes(entry.name)),
    ...changed
      .filter((name) => view.files[path.join(folder, name)] !== null)
      .map((name) => ({ name, ...kind(path.join(folder, name) in view.folders) })),
  ];
  return options?.withFileTypes ? entries : entries.map((entry) => entry.name);
};

// pyright makes a temporary folder for one probe file, and would remove it only on a graceful exit.
fs.unlinkSync = (name) => {
  real.unlinkSync(name);
  if (path.basename(path.dirname(name)).startsWith(`pyright-${process.pid}-`)) real.rmdirSync(path.dirname(name));
};

require(server);
// The process ends by SIGKILL, so the compile cache cannot wait for its exit.
require("module").flushCompileCache?.();
