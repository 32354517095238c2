// Sorts tables and opens linked answers. Every page is complete without it.
(() => {
  const UNITS = { ms: 1, s: 1e3, min: 6e4, h: 3.6e6, MB: 1e6, GB: 1e9 };
  const collator = new Intl.Collator("en", { numeric: true });

  // A number, a text, or null for what was not measured. `data-sort` is exact; without it the cell is read.
  function keyOf(cell) {
    const text = (cell?.dataset.sort ?? cell?.textContent ?? "").trim();
    if (text === "" || text.startsWith("—")) return null;
    if (Number.isFinite(Number(text))) return Number(text);
    const figure = /^[<>=≈~+]? ?\$?(-?\d[\d,]*(?:\.\d+)?)(?:\/([\d.]+))?(?: (ms|s|min|h|MB|GB)\b|(?![\w.:-]))/.exec(text);
    return figure ? (Number(figure[1].replaceAll(",", "")) / (figure[2] ?? 1)) * (UNITS[figure[3]] ?? 1) : text;
  }

  function order(a, b, direction) {
    if (a === null || b === null) return (a === null) - (b === null);
    if (typeof a !== typeof b) return typeof a === "number" ? -1 : 1;
    return direction * (typeof a === "number" ? a - b : collator.compare(a, b));
  }

  // Each body is a group of rows that can be compared, so rows never leave theirs.
  function sort(table, header, descending) {
    for (const other of header.parentNode.cells) other.removeAttribute("aria-sort");
    header.setAttribute("aria-sort", descending ? "descending" : "ascending");
    for (const body of table.tBodies) {
      const rows = [...body.rows].filter((row) => !row.classList.contains("group"));
      const keyed = rows.map((row) => [keyOf(row.cells[header.cellIndex]), row]);
      keyed.sort(([a], [b]) => order(a, b, descending ? -1 : 1));
      body.append(...keyed.map(([, row]) => row));
    }
  }

  // The order is kept in the page's entry of the browser's history, so that Back finds it again.
  function makeSortable(table, number) {
    for (const header of table.tHead.rows[0].cells) {
      if (!header.textContent.trim()) continue;
      const button = Object.assign(document.createElement("button"), { type: "button", className: "sort" });
      if (header.querySelector("a")) button.setAttribute("aria-label", `Sort by ${header.textContent.trim()}`);
      else button.append(...header.childNodes);
      header.append(button);
      button.addEventListener("click", () => {
        const current = header.getAttribute("aria-sort");
        const descending = current ? current === "ascending" : "best" in header.dataset;
        sort(table, header, descending);
        history.replaceState({ ...history.state, [`sort-${number}`]: [header.cellIndex, descending] }, "");
      });
    }
    const [column, descending] = history.state?.[`sort-${number}`] ?? [];
    if (table.tHead.rows[0].cells[column]) sort(table, table.tHead.rows[0].cells[column], descending);
  }

  function openLinkedAnswer() {
    const target = document.getElementById(location.hash.slice(1));
    if (target instanceof HTMLDetailsElement) target.open = true;
  }

  document.querySelectorAll(".md-typeset table").forEach((table, number) => {
    if (table.tHead && table.rows.length > 2) makeSortable(table, number);
  });
  openLinkedAnswer();
  addEventListener("hashchange", openLinkedAnswer);

  // On a phone, the theme's buttons for the menu and the search are labels, which the keyboard cannot reach.
  for (const [toggle, name] of [["__drawer", "Menu"], ["__search", "Open the search"]]) {
    const label = document.querySelector(`.md-header__button[for=${toggle}]`);
    if (label) Object.assign(label, { tabIndex: 0, role: "button", ariaLabel: name });
    label?.addEventListener("keydown", (event) => {
      if (event.key !== " " && event.key !== "Enter") return;
      event.preventDefault();
      event.stopPropagation();
      label.click();
    });
  }

  // The search takes the colon of a name such as phi4-mini:latest for its own syntax, and then finds nothing.
  // So the theme reads a space there, and for the slash of suite/test, while the visitor still sees what they typed.
  const query = document.querySelector(".md-search__input");
  const typed = Object.getOwnPropertyDescriptor(HTMLInputElement.prototype, "value");
  if (query) Object.defineProperty(query, "value", { get: () => typed.get.call(query).replace(/[:/]/g, " "), set: typed.set });
  // The theme searches only when a key is let go. Pasting with the mouse, or typing Chinese or Japanese, lets go of none.
  query?.addEventListener("input", () => query.dispatchEvent(new KeyboardEvent("keyup")));

  // The theme leaves its search dialog unnamed, and what scrolls sideways out of the keyboard's reach.
  document.querySelector(".md-search")?.setAttribute("aria-label", "Search");
  addEventListener("load", () => {
    for (const box of document.querySelectorAll(".md-typeset__scrollwrap, .md-typeset pre > code")) {
      if (box.scrollWidth > box.clientWidth) box.tabIndex = 0;
    }
  });
})();
