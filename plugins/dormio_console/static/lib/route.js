// An address is #/screen/id. It never holds what someone stored or searched for, since browsers keep addresses.
import { useListener } from "./hooks.js";
import { useState } from "./preact.js";

export const link = (screen, id) => `#/${screen}${id ? `/${encodeURIComponent(id)}` : ""}`;

export function go(screen, id) {
  location.hash = link(screen, id);
}

function read() {
  const [, screen, id] = location.hash.split("/");
  try {
    return { screen, id: id && decodeURIComponent(id) };
  } catch {
    return { screen };
  }
}

export function useRoute() {
  const [route, setRoute] = useState(read);
  useListener(window, "hashchange", () => setRoute(read()));
  return route;
}
