// Line icons on a 24-unit grid, drawn in the colour of the text.

const SVG = "http://www.w3.org/2000/svg";
const PATHS = {
  again: "M20 12a8 8 0 1 1-2.5-5.8L20 8.5M20 4v4.5h-4.5",
  alert: "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18zM12 8v5M12 16v.1",
  attach: "M17 8v8a5 5 0 0 1-10 0V6.5a3.3 3.3 0 0 1 6.6 0V16a1.6 1.6 0 0 1-3.2 0V8",
  chart: "M5 20v-7M12 20V4M19 20V9",
  check: "M5 13l4.5 4.5L19 7",
  chevron: "M9 6l6 6-6 6",
  close: "M6 6l12 12M18 6L6 18",
  comment: "M5 5h14a1 1 0 0 1 1 1v9a1 1 0 0 1-1 1h-8l-4 4v-4H5a1 1 0 0 1-1-1V6a1 1 0 0 1 1-1z",
  copy: "M10 9h9a1 1 0 0 1 1 1v9a1 1 0 0 1-1 1h-9a1 1 0 0 1-1-1v-9a1 1 0 0 1 1-1zM5 15H4V5a1 1 0 0 1 1-1h10v1",
  down: "M12 5v14M6 13l6 6 6-6",
  download: "M12 4v11M7 10.5l5 5 5-5M5 20h14",
  edit: "M4 20l1-4.5L16.5 4 20 7.5 8.5 19zM14 6.5l3.5 3.5",
  file: "M14 3H7a1 1 0 0 0-1 1v16a1 1 0 0 0 1 1h11a1 1 0 0 0 1-1V8zM14 3v5h5M9.5 13h6M9.5 17h4",
  history: "M4 12a8 8 0 1 0 2.5-5.8L4 8.5M4 4v4.5h4.5M12 8v4.5l3 1.5",
  leave: "M10 4H5v16h5M10 12h10M16 8l4 4-4 4",
  link: "M14 4h6v6M20 4l-9 9M18 14v5a1 1 0 0 1-1 1H5a1 1 0 0 1-1-1V7a1 1 0 0 1 1-1h5",
  menu: "M4 7h16M4 12h16M4 17h16",
  panel: "M5 5h14a2 2 0 0 1 2 2v10a2 2 0 0 1-2 2H5a2 2 0 0 1-2-2V7a2 2 0 0 1 2-2zM15 5v14",
  person: "M12 4a4 4 0 1 0 0 8 4 4 0 0 0 0-8zM4.5 20c1-3.3 4-4.5 7.5-4.5s6.5 1.2 7.5 4.5",
  pin: "M8 4h8M9.5 4v6L6.5 15h11l-3-5V4M12 15v6",
  plus: "M12 5v14M5 12h14",
  search: "M11 4a7 7 0 1 0 0 14 7 7 0 0 0 0-14zM16 16l4.5 4.5",
  send: "M12 19V5M6 11l6-6 6 6",
  stop: "M8 8h8v8H8zM10 10h4v4h-4zM12 11v2",
  theme: "M20 14.5A8.5 8.5 0 0 1 9.5 4 8.5 8.5 0 1 0 20 14.5z",
  thumbDown:
    "M8 14H4V4h4zM8 4h9a2 2 0 0 1 2 1.6l1.3 6A2 2 0 0 1 18.3 14H13.5l.8 3.6A2.4 2.4 0 0 1 12 20.5L8 14",
  thumbUp:
    "M8 10H4v10h4zM8 20h9a2 2 0 0 0 2-1.6l1.3-6A2 2 0 0 0 18.3 10H13.5l.8-3.6A2.4 2.4 0 0 0 12 3.5L8 10",
  trash: "M4 7h16M9 7V4h6v3M6.5 7l1 13h9l1-13",
};

export function icon(name) {
  const svg = document.createElementNS(SVG, "svg");
  svg.setAttribute("viewBox", "0 0 24 24");
  svg.setAttribute("aria-hidden", "true");
  svg.appendChild(document.createElementNS(SVG, "path")).setAttribute("d", PATHS[name]);
  return svg;
}

export function logo() {
  return Object.assign(new Image(), { src: "web/icon.svg", alt: "", className: "logo" });
}
