import { createContext, useContext, useLayoutEffect, useRef, useState } from "./preact.js";

/** `api`, the caller (`me`), the `screens`, and `has(plugin)`. */
export const Session = createContext(null);
export const useSession = () => useContext(Session);

/** Loads again whenever `keys` change. The last result stays meanwhile, and a late one is dropped. */
export function useLoad(load, keys = []) {
  const [state, setState] = useState({ loading: true });
  const [round, setRound] = useState(0);
  useLayoutEffect(() => {
    let current = true;
    setState(({ data }) => ({ data, loading: true }));
    load().then(
      (data) => current && setState({ data }),
      (error) => current && setState({ error }),
    );
    return () => (current = false);
  }, [...keys, round]);
  return { ...state, reload: () => setRound((round) => round + 1) };
}

/** A list of the API, a page at a time. `more` is set while there is another page. */
export function usePages(route, query = {}, limit = 50) {
  const { api } = useSession();
  const key = JSON.stringify([route, query]);
  const [wanted, setWanted] = useState({ key, pages: 1 });
  const kept = useRef({});
  const count = wanted.key === key ? wanted.pages : 1;
  if (kept.current.key !== key) kept.current = { key, pages: [] };

  const state = useLoad(async () => {
    const { pages } = kept.current;
    for (let index = pages.length; index < count && pages.at(-1)?.next !== null; index++) {
      pages[index] = await api.get(route, { ...query, limit, cursor: pages[index - 1]?.next });
    }
    return { items: pages.flatMap((page) => page.items), next: pages.at(-1).next };
  }, [key, count]);

  return {
    ...state,
    data: state.data?.items,
    more: state.data?.next && (() => setWanted({ key, pages: count + 1 })),
    reload() {
      kept.current = {};
      state.reload();
    },
  };
}

/** Runs one piece of work at a time, and keeps its error for display. */
export function useAction() {
  const [state, setState] = useState({});
  const running = useRef(false);
  async function run(work) {
    if (running.current) return;
    running.current = true;
    setState({ busy: true });
    try {
      await work();
      setState({});
    } catch (error) {
      setState({ error });
    }
    running.current = false;
  }
  return { ...state, run };
}

/** Calls `reload` when `state` is `milliseconds` old, and when its tab comes back into view. */
export function useRefresh({ loading, reload }, milliseconds) {
  useLayoutEffect(() => {
    if (loading) return;
    const timer = setTimeout(() => document.hidden || reload(), milliseconds);
    return () => clearTimeout(timer);
  }, [loading]);
  useListener(document, "visibilitychange", () => document.hidden || reload());
}

export function useDebounced(value, milliseconds = 200) {
  const [settled, setSettled] = useState(value);
  useLayoutEffect(() => {
    const timer = setTimeout(() => setSettled(value), milliseconds);
    return () => clearTimeout(timer);
  }, [value]);
  return settled;
}

export function useListener(target, type, listener) {
  const latest = useRef();
  latest.current = listener;
  useLayoutEffect(() => {
    const call = (event) => latest.current(event);
    target.addEventListener(type, call);
    return () => target.removeEventListener(type, call);
  }, [target, type]);
}
