// Waits for a DAG that is not ready, and puts it in its place, so that a reader of the page is not disturbed.
const place = document.getElementById("graph");
while (place.querySelector("[data-pending]")) {
  await new Promise((resume) => setTimeout(resume, 300));
  const answer = await fetch(location.origin + location.pathname + location.search);
  const graph = new DOMParser().parseFromString(await answer.text(), "text/html").getElementById("graph");
  if (!graph) {
    location.reload(); // To show what went wrong.
    break;
  }
  place.replaceChildren(...graph.childNodes);
}
if (place.querySelector(".dag")) await import("/drawing/dag.js");
