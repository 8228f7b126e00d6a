// Browsers forbid a page on disk to fetch another, which search does for its excerpts.
if (location.protocol === "file:") DOCUMENTATION_OPTIONS.SHOW_SEARCH_SUMMARY = false;

// A search for "G-DINA" would mark every "g". Marking the title of an icon throws an error.
const terms = localStorage.getItem("sphinx_highlight_terms");
if (terms) {
  const words = terms.split(/\s+/).filter((term) => term.length > 1);
  localStorage.setItem("sphinx_highlight_terms", words.join(" "));
}
for (const title of document.querySelectorAll("svg title")) title.classList.add("nohighlight");

// A table's text, with a merged cell repeated in every place that it covers.
function grid(table) {
  const rows = [...table.rows].map(() => []);
  [...table.rows].forEach((row, top) => {
    for (const cell of row.cells) {
      let left = 0;
      while (left in rows[top]) left++;
      for (const covered of rows.slice(top, top + cell.rowSpan))
        for (let step = 0; step < cell.colSpan; step++)
          covered[left + step] = cell.textContent.trim();
    }
  });
  return rows;
}

function csvField(text) {
  const formula = /^[=+\-@]/.test(text) && isNaN(Number(text));
  return `"${formula ? "'" : ""}${text.replaceAll('"', '""')}"`;
}

// A table with no saved file, such as one in the prose, downloads as it is shown.
document.querySelectorAll("article table").forEach((table, position) => {
  const exhibit = table.closest(".exhibit");
  if (exhibit?.querySelector("a[download]")) return;
  const csv = grid(table).map((row) => row.map(csvField).join(",") + "\n");
  const link = document.createElement("a");
  link.textContent = "Download CSV";
  link.download = `${exhibit?.id.replace("tables-", "") ?? `table_${position + 1}`}.csv`;
  link.href = URL.createObjectURL(new Blob(["\ufeff", ...csv], { type: "text/csv" }));
  let downloads = exhibit?.querySelector(".downloads");
  if (!downloads) {
    downloads = document.createElement("p");
    downloads.className = "downloads";
    (table.closest(".table-wrapper") ?? table).after(downloads);
  }
  downloads.prepend(link);
});

// From disk, a browser would display a notebook and not save it. It may still load a script,
// so each notebook has a twin that calls this function.
function save([name, text]) {
  const link = document.createElement("a");
  link.download = name;
  link.href = URL.createObjectURL(new Blob([text], { type: "application/x-ipynb+json" }));
  link.click();
}

if (location.protocol === "file:")
  document.querySelector("a[download][href$='.ipynb']")?.addEventListener("click", (event) => {
    event.preventDefault();
    document.head.appendChild(document.createElement("script")).src = `${event.target.href}.js`;
  });
