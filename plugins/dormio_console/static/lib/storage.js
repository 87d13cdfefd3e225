// What the browser keeps: the token, scope and drafts until the tab closes, and the theme. A browser may refuse to keep any.

function kept(area, name) {
  const key = `dormio:${location.pathname}:${name}`;
  return {
    read() {
      try {
        return window[area].getItem(key);
      } catch {
        return null;
      }
    },
    write(value) {
      try {
        if (value) window[area].setItem(key, value);
        else window[area].removeItem(key);
      } catch {
        // It then lasts until the page is reloaded.
      }
    },
  };
}

export const keptToken = kept("sessionStorage", "token");
export const keptScope = kept("sessionStorage", "place");
export const keptDrafts = kept("sessionStorage", "drafts");
export const keptTheme = kept("localStorage", "theme");
