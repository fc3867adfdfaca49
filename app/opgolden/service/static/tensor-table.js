import { byId, element, linkButton } from "./dom.js";
import { membersOf } from "./npz.js";
import { kindOf, TensorRow } from "./tensor-row.js";

const MOST_MEMBERS = 256;
const NUMBERED = /^(input|output)(?:_dyn)?_(\d+)_\w+$/; // as TTK and `opgolden gen` name them
const PREFIXES = { inputs: "(?:inputs?[._])?", actual: "(?:(?:actual|outputs?|out)[._])?", benchmark: "benchmark[._]" };

/** The rows for one operator, or for a comparison if it is null, and the files that wait for a row. */
export class TensorTable {
  rows = [];
  #lists = new Map();

  /** `attempt` runs an async function and shows its failure. */
  constructor(operator, attempt, onExample) {
    this.onFiles = (files, row) => attempt(() => this.place(files, row));
    const pair = ["actual", "expected"].map((name) => ({ name }));
    const outputs = operator?.outputs ?? [];
    // The numbers depend on the call where a list has members, or an absent input takes an output with it.
    const inputs = operator?.inputs ?? [];
    const optional = ({ name }) => inputs.some((port) => port.name === name && port.optional);
    this.numbered = {
      input: inputs.some(({ kind }) => kind === "list") ? [] : inputs.map(({ name }) => `inputs.${name}`),
      output: outputs.some(optional) ? [] : outputs.map(({ name }) => `actual.${name}`),
    };
    const example = operator?.example && linkButton("Fill in the example", onExample);
    const groups = operator
      ? [
          this.#group(["Inputs", example], "inputs.", operator.inputs),
          this.#group("What the device wrote", "actual.", outputs),
          this.#group("Benchmark (left out, it is the operator in float32 steps)", "benchmark.", outputs),
        ]
      : [this.#group("Tensors", "", pair), this.#group("Benchmark", "", [{ name: "benchmark" }])];
    this.benchmarks = groups.at(-1);
    byId("tensors").replaceChildren(...groups);
    byId("unplaced").replaceChildren();
  }

  #group(title, prefix, ports) {
    const group = element("div", {}, element("h3", {}, title));
    for (const port of ports) {
      if (port.kind !== "list") {
        group.append(this.#row(prefix, port.name, port).node);
        continue;
      }
      const more = linkButton(`Add a tensor to ${port.name}`, () => grow());
      let length = 0;
      const grow = () => more.before(this.#row(prefix, `${port.name}.${length++}`, port).node);
      this.#lists.set(port.name, (needed) => {
        while (length < needed) grow();
      });
      group.append(more);
      grow();
    }
    return group;
  }

  #row(prefix, label, { kind, optional }) {
    const hint = [kind === "scalar" && "scalar", optional && "optional"].filter(Boolean).join(", ");
    const placeholder = kind === "scalar" ? "a number, or a file" : "a file, or values such as 1.5, -2, nan";
    const row = new TensorRow(prefix + label, { label, hint, placeholder }, this.onFiles);
    this.rows.push(row);
    return row;
  }

  /** The row that a name such as `y`, `input_y`, `x.2` or `actual.z` means. An input comes before an output. */
  named(name) {
    const [, list, member] = name.match(/^(?:inputs?[._])?(.+?)[._]?(\d+)$/) ?? [];
    if (member < MOST_MEMBERS) this.#lists.get(list)?.(Number(member) + 1);
    return this.rows.find(({ field }) => {
      const [group, ...rest] = field.split(".");
      const pattern = rest.length ? PREFIXES[group] + rest.join("[._]?") : group;
      return new RegExp(`^${pattern}$`, "i").test(name);
    });
  }

  /** One tensor goes to `target` if there is one. Others go by name; no row is guessed or filled twice. */
  async place(chosen, target) {
    const files = [];
    for (const file of chosen) files.push(...((await kindOf(file)) === "npz" ? await membersOf(file) : [file]));
    const filled = new Set();
    for (const file of files) {
      if (!file.size && /_none\.\w+$/.test(file.name)) continue; // stands for an absent tensor
      const kind = await kindOf(file);
      const stem = file.name.replace(/\.(npy|bin|raw|dat)$/i, "");
      // An archive on a device output's row holds outputs, though they be named like the inputs they update.
      const beside = target && this.named(`${target.field.split(".")[0]}.${stem}`);
      const row = (files.length === 1 && target) || beside || this.#meantBy(stem);
      if (row && !filled.has(row) && !this.#hidden(row)) {
        filled.add(row);
        row.setFile(file, kind);
      } else {
        this.#ask(file, kind);
      }
    }
  }

  #meantBy(stem) {
    const [, side, index] = stem.match(NUMBERED) ?? [];
    if (side) return this.rows.find(({ field }) => field === this.numbered[side][index]);
    // A second `var.npy` may be a new input or the device's update of it.
    const row = this.named(stem);
    return row?.file && row.field.startsWith("inputs.") && this.named(`actual.${stem}`) ? null : row;
  }

  #hidden(row) {
    return this.benchmarks.hidden && this.benchmarks.contains(row.node);
  }

  #ask(file, kind) {
    const choices = this.rows
      .filter((row) => !this.#hidden(row))
      .map((row) => [linkButton(row.field, () => (row.setFile(file, kind), question.remove())), " · "]);
    const text = ["Which tensor is ", element("b", {}, element("bdi", {}, file.name)), "? "];
    const leave = linkButton("none", () => question.remove());
    const question = element("p", { className: "notice remark" }, text, choices, leave);
    byId("unplaced").append(question);
  }

  get inputs() {
    return this.rows.filter((row) => row.field.startsWith("inputs."));
  }

  get shown() {
    return this.rows.filter((row) => !this.#hidden(row));
  }
}
