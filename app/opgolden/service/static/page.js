import { call, callForJson, rememberKey } from "./api.js";
import { describe, markCurrent, setOperators, showList } from "./catalogue.js";
import { byId, element, linkButton, save } from "./dom.js";
import { show, showGolden, showNotice, showProblem, showReport } from "./result.js";
import { TensorTable } from "./tensor-table.js";

const COMPARE = "/compare";
const form = byId("request");
let operator = null; // null while comparing
let table = null;
let running = new AbortController();

async function attempt(work) {
  try {
    await work();
  } catch (error) {
    if (error.name === "AbortError") return;
    showProblem(error);
    if (error.status === 401) askForKey();
  }
}

/** Drops the request under way and its result, so that a verdict is never shown beside other inputs. */
function startOver() {
  running.abort();
  running = new AbortController();
  show();
  return running.signal;
}

function askForKey() {
  byId("key-form").hidden = false;
  byId("key").focus();
}

async function start() {
  setOperators((await callForJson("v1/operators")).operators);
  if (form.hidden) await openChosen();
}

async function openChosen() {
  const signal = startOver();
  const name = decodeURIComponent(location.hash.slice(1));
  markCurrent();
  byId("welcome").hidden = Boolean(name);
  byId("about").hidden = form.hidden = true;
  if (!name) return;
  operator = name === COMPARE ? null : await callForJson(`v1/operators/${encodeURIComponent(name)}`, { signal });
  document.title = `${operator?.name ?? "Compare"} · opgolden`;
  byId("about").replaceChildren(...describe(operator));
  table = new TensorTable(operator, attempt, fillInExample);
  byId("attributes").hidden = !operator?.attrs.length;
  byId("attributes").lastChild.replaceChildren(...(operator?.attrs ?? []).map(attributeControl));
  for (const part of form.querySelectorAll(".for-operators")) part.hidden = !operator;
  byId("judge").textContent = operator ? "Verify" : "Compare";
  byId("about").hidden = form.hidden = false;
  formChanged();
}

function attributeControl({ name, type, default: usual, required, choices }) {
  const options = type === "bool" ? ["true", "false"] : (choices ?? []);
  const blank = required ? "required" : usual === null ? "optional" : `${usual} (default)`;
  const control = options.length
    ? element("select", {}, [new Option(blank, ""), ...options.map((choice) => new Option(choice))])
    : element("input", { placeholder: blank });
  control.name = `attrs.${name}`;
  return element("label", {}, `${name}: ${type}`, control);
}

function fillInExample() {
  const { inputs, attrs = {} } = operator.example;
  for (const row of table.inputs) row.setFile(null);
  for (const [name, tensor] of Object.entries(inputs)) table.named(`inputs.${name}`).setValues(tensor);
  for (const { name } of operator.attrs) form.elements[`attrs.${name}`].value = attrs[name] ?? "";
}

function formChanged() {
  startOver();
  const { standard } = form.elements;
  const takes = standard.selectedOptions[0].dataset.takes.split(" ");
  for (const label of form.querySelectorAll("[data-parameter]")) label.hidden = !takes.includes(label.dataset.parameter);
  table.benchmarks.hidden = standard.value !== "cross_check";
  byId("show").disabled = table.inputs.some((row) => row.file);
}

/** Posts these rows, and the visible options whose names match. */
function send(path, rows, options, accept) {
  const signal = startOver();
  const body = new FormData();
  for (const row of rows) row.addTo(body);
  for (const control of form.querySelectorAll("[name]")) {
    const value = control.value.trim();
    if (value && options.test(control.name) && !control.closest("[hidden]")) body.append(control.name, value);
  }
  showNotice("remark", "Working… ", linkButton("Cancel", startOver));
  return call(path, { accept, body, signal });
}

async function judge() {
  const path = operator ? `v1/operators/${operator.name}/verify` : "v1/compare";
  const report = await send(path, table.shown, /^(attrs|standard|product)/, "text/html");
  await showReport(report, operator?.name ?? "compare");
}

const run = (accept) =>
  send(`v1/operators/${operator.name}/run`, table.inputs, /^(attrs|product|precision|output_dtype)/, accept);

async function download() {
  const golden = await run("*/*");
  const name = `${operator.name}-golden.${golden.type.endsWith("npz") ? "npz" : "npy"}`;
  save(golden, name);
  showNotice("passed", `Downloaded ${name}, ${golden.size.toLocaleString("en")} bytes.`);
}

form.oninput = formChanged;
form.onsubmit = (event) => {
  event.preventDefault();
  attempt(judge);
};
byId("download").onclick = () => attempt(download);
byId("show").onclick = () => attempt(async () => showGolden(await run("application/json")));
byId("choose").onclick = () => byId("files").click();
byId("files").onchange = ({ target }) => {
  table.onFiles([...target.files]);
  target.value = "";
};

// The whole window takes a drop: the browser's own handling would leave the page to open the file.
ondragover = ondragleave = (event) => {
  event.preventDefault();
  document.body.classList.toggle("dragging", event.type === "dragover");
};
ondrop = (event) => {
  document.body.classList.remove("dragging");
  const files = [...event.dataTransfer.files];
  if (!files.length) return;
  event.preventDefault();
  if (form.hidden) return showNotice("remark", "Choose an operator first, then drop the files again.");
  const target = table.rows.find((row) => row.node.contains(event.target));
  table.onFiles(files, target);
};

byId("search").oninput = showList;
byId("search").onkeydown = ({ key }) => {
  if (key === "Enter") byId("operators").querySelector("a")?.click();
};
byId("change-key").onclick = askForKey;
byId("key-form").onsubmit = (event) => {
  event.preventDefault();
  rememberKey(byId("key").value.trim());
  event.target.reset();
  event.target.hidden = true;
  show();
  attempt(start);
};
onhashchange = () => attempt(openChosen);
attempt(start);
