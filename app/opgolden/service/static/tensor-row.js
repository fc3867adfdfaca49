import { Problem } from "./api.js";
import { byId, element } from "./dom.js";

/** A raw dump can begin with any two bytes, so an archive is told by its name. */
export async function kindOf(file) {
  const start = String.fromCharCode(...new Uint8Array(await file.slice(0, 6).arrayBuffer()));
  return /\.npz$/i.test(file.name) ? "npz" : start === "\x93NUMPY" ? "npy" : "raw";
}

/** One tensor of the request: a file or typed values, with a dtype and a shape where they are needed. */
export class TensorRow {
  file = null;

  /** `field` is the name in the request, such as `inputs.y`. `onFiles` takes what is chosen or dropped here. */
  constructor(field, { label, hint, placeholder }, onFiles) {
    this.field = field;
    this.values = element("input", { placeholder, ariaLabel: `${field} values`, spellcheck: false });
    this.dtype = byId("dtypes").content.firstElementChild.cloneNode(true);
    this.dtype.ariaLabel = `${field} dtype`;
    this.shape = element("input", { placeholder: "shape", ariaLabel: `${field} shape` });
    this.chip = element("span", { hidden: true });
    const picker = element("input", { type: "file", hidden: true });
    picker.onchange = () => {
      onFiles([...picker.files], this);
      picker.value = "";
    };
    this.button = element("button", { type: "button" }, "File…");
    this.button.onclick = () => (this.file ? this.setFile(null) : picker.click());
    const name = element("span", {}, element("code", {}, label), " ", element("small", {}, hint));
    const parts = [name, this.values, this.chip, this.button, this.dtype, this.shape, picker];
    this.node = element("div", { className: "tensor" }, parts);
    this.node.dataset.field = field;
  }

  get given() {
    return Boolean(this.file || this.values.value.trim());
  }

  setFile(file, kind) {
    // What described the last tensor must not be taken to describe a .npy. Dumps of one kernel share theirs.
    if (!(this.raw && kind === "raw") && (this.given || kind !== "raw")) this.dtype.value = this.shape.value = "";
    this.file = file;
    this.raw = kind === "raw";
    const named = [...this.dtype.options].find(({ value }) => value && file?.name.split(/[._]/).includes(value));
    if (this.raw && named) this.dtype.value = named.value;
    this.values.value = "";
    this.values.hidden = Boolean(file);
    this.chip.hidden = !file;
    this.chip.className = `file ${kind}`;
    this.button.textContent = file ? "Clear" : "File…";
    const note = `${file?.size.toLocaleString("en")} bytes${this.raw ? ", raw: needs its dtype and shape" : ""}`;
    this.chip.replaceChildren(element("bdi", {}, file?.name), " ", element("small", {}, note));
    this.node.dispatchEvent(new Event("input", { bubbles: true }));
  }

  /** A tensor as a JSON request spells it. */
  setValues(tensor) {
    this.setFile(null);
    const { data = tensor, dtype = "", shape } = tensor;
    this.values.value = JSON.stringify(data).replaceAll(",", ", ");
    this.dtype.value = dtype;
    this.shape.value = shape ? `[${shape.join(", ")}]` : "";
  }

  addTo(body) {
    const shape = this.#shape();
    if (this.file) {
      body.append(this.field, this.file, "tensor");
      if (this.dtype.value) body.append(`${this.field}.dtype`, this.dtype.value);
      if (shape) body.append(`${this.field}.shape`, shape);
    } else if (this.given) {
      const described = [this.dtype.value && `"dtype":"${this.dtype.value}"`, shape && `"shape":${shape}`];
      const keys = described.filter(Boolean).join();
      body.append(this.field, keys ? `{${keys},"data":${this.#json()}}` : this.#json());
    }
  }

  /** Kept as text, since a JavaScript number cannot hold every int64. */
  #json() {
    const text = this.values.value
      .trim()
      .replace(/"?(-?)\b(nan|inf)(?:inity)?\b"?/gi, (_, sign, word) => (/^n/i.test(word) ? '"nan"' : `"${sign}inf"`))
      .replace(/\b(true|false)\b/gi, (word) => word.toLowerCase())
      .replace(/(?<!\d)\.(?=\d)/g, "0.") // as numpy prints them: .5, 1. and [1. 2.]
      .replace(/(?<=\d)\.(?!\d)/g, ".0")
      .replace(/(?<=[^\s,[+-])\s+(?=[^\s,\]])/g, ",");
    return text.includes(",") && !text.startsWith("[") ? `[${text}]` : text;
  }

  #shape() {
    const text = this.shape.value.trim();
    if (!text || !this.given) return "";
    if (!/^[[(]?\s*(\d+([\s,x×]+|(?!\d)))*[\])]?$/.test(text)) {
      const detail = `must be whole numbers such as 8, 2048, or [] for a scalar; got ${text}`;
      throw new Problem({ field: `${this.field}.shape`, detail });
    }
    return `[${text.match(/\d+/g) ?? []}]`;
  }
}
