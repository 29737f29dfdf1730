// Zooms and pans the DAG, and opens a step's details. It only moves and marks what the server drew.
const dag = document.querySelector(".dag");
const [view, extent, sheet, panel, frame] = ["view", "extent", "sheet", "panel", "window"].map((part) =>
  dag.querySelector(`.dag-${part}`),
);
const rows = dag.querySelectorAll(".dag-rows a");
const [first, last] = [rows[0], rows[rows.length - 1]].map((row) => Number(row.id.slice("row-".length)));
const height = sheet.querySelector("svg").height.baseVal.value;
const rowHeight = height / rows.length;
const [LEAST, AFAR, MOST, NOTCH] = [0.03, 0.4, 3, 1.25];
let scale = 1;
let chosen = null;

const within = (value, least, most) => Math.min(Math.max(value, least), most);
const stepIn = (address) => Number(/^#step-(\d+)$/.exec(address)?.[1]) || null;

// The point (x, y) of the view stays where it is.
function zoom(wanted, x = 0, y = view.clientHeight / 2) {
  const [left, top] = [(view.scrollLeft + x) / scale, (view.scrollTop + y) / scale];
  scale = within(wanted, LEAST, MOST);
  dag.classList.toggle("afar", scale < AFAR);
  extent.style.height = `${height * scale}px`;
  sheet.style.width = `${view.clientWidth / Math.min(scale, 1)}px`;
  sheet.style.transform = `scale(${scale})`;
  extent.style.width = `${Math.floor(sheet.offsetWidth * scale)}px`;
  view.scrollTo(left * scale - x, top * scale - y);
  dag.querySelector("[data-key='0']").textContent = `${Math.round(scale * 100)}%`;
  moveFrame();
}

function moveFrame() {
  frame?.setAttribute("x", `${(100 * view.scrollTop) / view.scrollHeight}%`);
  frame?.setAttribute("width", `${(100 * view.clientHeight) / view.scrollHeight}%`);
}

function choose(step) {
  for (const marked of dag.querySelectorAll(".chosen, .lit")) marked.classList.remove("chosen", "lit");
  const details = document.getElementById(`step-${step}`);
  chosen = details ? step : null;
  history.replaceState(null, "", details ? `#step-${step}` : location.pathname + location.search);
  panel.scrollTop = 0;
  if (!details) return;
  for (const each of [details, document.getElementById(`row-${step}`)]) each.classList.add("chosen");
  const related = [...details.querySelectorAll("dd a")].map((link) => `row-${stepIn(link.hash)}`);
  for (const id of [`into-${step}`, ...related]) document.getElementById(id)?.classList.add("lit");
  const [top, size] = [(step - first) * rowHeight * scale, rowHeight * scale];
  if (top < view.scrollTop || top + size > view.scrollTop + view.clientHeight) {
    view.scrollTop = top - (view.clientHeight - size) / 2;
  }
}

const inSight = () => first + Math.ceil(view.scrollTop / scale / rowHeight);
const move = (by) => choose(within(chosen ? chosen + by : inSight(), first, last));
const actions = {
  "+": () => zoom(scale * NOTCH),
  "=": () => zoom(scale * NOTCH),
  "-": () => zoom(scale / NOTCH),
  0: () => zoom(1),
  f: () => zoom(Math.min(view.clientHeight / height, 1)),
  ArrowUp: () => move(-1),
  ArrowDown: () => move(1),
  ArrowLeft: () => view.scrollBy(-80, 0),
  ArrowRight: () => view.scrollBy(80, 0),
  PageUp: () => view.scrollBy(0, -0.9 * view.clientHeight),
  PageDown: () => view.scrollBy(0, 0.9 * view.clientHeight),
  Home: () => choose(first),
  End: () => choose(last),
  Escape: () => choose(null),
};

dag.addEventListener("keydown", (event) => {
  const action = actions[event.key.length === 1 ? event.key.toLowerCase() : event.key];
  if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  action();
  view.focus({ preventScroll: true });
});

dag.addEventListener("click", (event) => {
  actions[event.target.closest("[data-key]")?.dataset.key]?.();
  const address = event.target.closest("a")?.getAttribute("href");
  if (!address?.startsWith("#") || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  if (scale < AFAR) zoom(1);
  choose(stepIn(address));
  view.focus({ preventScroll: true });
});

// The wheel alone scrolls. A pinch on a touchpad comes as the wheel with Ctrl.
view.addEventListener(
  "wheel",
  (event) => {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    const box = view.getBoundingClientRect();
    zoom(scale * NOTCH ** within(-event.deltaY / 40, -1, 1), event.clientX - box.left, event.clientY - box.top);
  },
  { passive: false },
);

let grip = null;
extent.addEventListener("dragstart", (event) => event.preventDefault());
extent.addEventListener("pointerdown", (event) => {
  grip = { x: event.clientX, y: event.clientY, left: view.scrollLeft, top: view.scrollTop };
});
addEventListener("pointerup", () => (grip = null));
extent.addEventListener("pointermove", (event) => {
  if (!grip || event.buttons !== 1 || event.pointerType === "touch") return;
  const [across, down] = [event.clientX - grip.x, event.clientY - grip.y];
  // Once captured, the click that ends the drag lands on no step.
  if (Math.hypot(across, down) > 4) extent.setPointerCapture(event.pointerId);
  if (extent.hasPointerCapture(event.pointerId)) view.scrollTo(grip.left - across, grip.top - down);
});

view.addEventListener("scroll", moveFrame);
addEventListener("resize", () => zoom(scale));
addEventListener("hashchange", () => choose(stepIn(location.hash)));
dag.classList.add("live");
for (const part of dag.querySelectorAll("[hidden]")) part.hidden = false;
zoom(1);
choose(stepIn(location.hash));
