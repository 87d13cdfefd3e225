// What has been typed and not yet saved. It stays in this tab, for one person and one scope, until they sign out.
import { useListener, useSession } from "./hooks.js";
import { useState } from "./preact.js";
import { keptDrafts } from "./storage.js";

const changes = new EventTarget();
let held = JSON.parse(keptDrafts.read()) ?? {};

function hold(next) {
  held = next;
  keptDrafts.write(held.person && JSON.stringify(held));
  changes.dispatchEvent(new Event("change"));
}

export const personOf = (me) => JSON.stringify([me.granted, me.subject]);

/** Drops the drafts of anyone else. With null, it drops all. */
export function keepDraftsOf(person) {
  if (held.person !== person) hold({ person, scopes: {} });
}

/** Drops the drafts of a scope and all below it. */
export function dropDrafts(scope) {
  const others = Object.entries(held.scopes).filter(([each]) => !`${each}/`.startsWith(`${scope}/`));
  hold({ ...held, scopes: Object.fromEntries(others) });
}

/** Like `useState`, for a JSON value that outlasts the screen, a reload and an expired token. Null drops it. */
export function useDraft(name, initial = null) {
  const { me } = useSession();
  const [, redraw] = useState();
  const isTheirs = () => held.person === personOf(me); // a slow request may end after they have gone
  const read = () => (isTheirs() ? held.scopes[me.scope]?.[`/${name}`] : null) ?? initial;
  useListener(changes, "change", () => redraw(JSON.stringify(read())));

  function write(change) {
    if (!isTheirs()) return;
    const value = typeof change === "function" ? change(read()) : change;
    const drafts = { ...held.scopes[me.scope], [`/${name}`]: value === initial ? undefined : (value ?? undefined) };
    hold({ ...held, scopes: { ...held.scopes, [me.scope]: drafts } });
  }
  return [read(), write];
}
