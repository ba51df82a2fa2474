// The light or dark theme. It follows the system until the user switches it.

const KEY = "threadkeep.theme";

export function applyTheme() {
  document.documentElement.style.colorScheme = localStorage.getItem(KEY) ?? "";
}

export function toggleTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const wanted = (localStorage.getItem(KEY) ?? system) === "dark" ? "light" : "dark";
  if (wanted === system) localStorage.removeItem(KEY);
  else localStorage.setItem(KEY, wanted);
  applyTheme();
}
