// Outside its study's folder, the page's paths would lead nowhere, so only there are they links.
if (decodeURIComponent(location.pathname).endsWith(document.body.dataset.home)) {
  for (const path of document.querySelectorAll("a[data-path]")) path.href = path.dataset.path;
}

// A link to the scorecard sets its filter, which might otherwise hide what the link names.
for (const link of document.querySelectorAll("a[data-filter]")) {
  link.onclick = () => document.querySelector(`.filter [value="${link.dataset.filter}"]`).click();
}

for (const button of document.querySelectorAll("button.enlarge")) {
  const figure = button.closest("figure");
  button.hidden = false;
  button.onclick = figure.querySelector("img").onclick = () => {
    button.textContent = figure.classList.toggle("enlarged") ? "Fit to the page" : "Enlarge";
  };
}
