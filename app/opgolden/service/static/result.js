// What shows under the form: progress, a report, a golden or a problem.
import { byId, element, linkButton, save } from "./dom.js";

export function show(...parts) {
  for (const control of document.querySelectorAll("[aria-invalid]")) control.ariaInvalid = null;
  byId("result").replaceChildren(...parts);
  if (parts.length) byId("result").scrollIntoView({ block: "nearest" });
}

export const showNotice = (tone, ...text) => show(element("p", { className: `notice ${tone}` }, text));

export async function showReport(report, name) {
  // Scripts stay off in the frame; the shared origin only lets us measure it.
  const frame = element("iframe", { title: "Report", sandbox: "allow-same-origin", srcdoc: await report.text() });
  frame.onload = () => {
    const { body } = frame.contentDocument;
    const fit = () => (frame.style.height = `${body.offsetHeight + 1}px`);
    fit();
    new ResizeObserver(fit).observe(body);
    byId("result").scrollIntoView();
  };
  const saving = linkButton("Save this report", () => save(report, `${name}-report.html`));
  show(saving, frame);
}

export async function showGolden(reply) {
  // Numbers stay as the service wrote them, since parsing would lose -0.0 and the last digits of an int64.
  const text = (await reply.text()).replace(/"(?:[^"\\]|\\.)*"|(-?\d[\d.e+-]*)/gi, (all, number) =>
    number ? `"${number}"` : all,
  );
  const outputs = Object.entries(JSON.parse(text).outputs).map(([name, { dtype, shape, data }]) => [
    element("h2", {}, name, " ", element("code", { className: "soft" }, `${dtype}[${shape.join(", ")}]`)),
    element("pre", {}, data.join(", ")),
  ]);
  show(element("div", { className: "card" }, outputs));
}

export function showProblem({ message, field, code, status, requestId, retryAfter }) {
  const wait = retryAfter && ` Try again in ${retryAfter} s.`;
  const origin = [status, code, requestId && `request ${requestId}`].filter(Boolean).join(" · ");
  const where = field && [element("b", { className: "mono" }, element("bdi", {}, field)), " "];
  show(element("p", { className: "notice failed", role: "alert" }, where, message, wait, element("small", {}, origin)));
  for (const control of controlsFor(field ?? "")) control.ariaInvalid = "true";
}

function controlsFor(field) {
  const form = byId("request");
  const named = form.elements.namedItem(field);
  if (named) return [named];
  const row = [...form.querySelectorAll(".tensor")].find((each) => `${field}.`.startsWith(`${each.dataset.field}.`));
  const part = { dtype: "select", shape: "[placeholder=shape]" }[field.split(".").at(-1)];
  return row?.querySelectorAll(part ?? ":scope > :is(:nth-child(2), .file)") ?? [];
}
