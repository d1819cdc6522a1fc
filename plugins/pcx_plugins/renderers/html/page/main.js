// Puts each figure into the place that the template left for it.

const explorer = choosable.length ? new Explorer() : null;

document.querySelectorAll("figure").forEach((host, index) => {
  const figure = figures[index];
  (({ clouds: addGallery, table: addTable })[figure.kind] ?? addChart)(host, figure, explorer);
});

// In a notebook's frame, a plain link to a section would load the notebook.
for (const link of document.querySelectorAll("a[href^='#']")) {
  link.onclick = (event) => {
    event.preventDefault();
    scrollBy(
      0,
      $(link.getAttribute("href").slice(1)).getBoundingClientRect().top -
        document.querySelector("nav").offsetHeight -
        10,
    );
  };
}

document.body.dataset.ready = "";
