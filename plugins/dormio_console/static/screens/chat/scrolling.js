import { useLayoutEffect, useRef } from "../../lib/preact.js";

const NEAR_END = 80;

/** Keeps the thread at its end, whatever grows or shrinks, until the reader scrolls away from there. */
export function useScrolling(turns) {
  const scroller = useRef();
  const following = useRef(true);
  const top = useRef(0);
  const kept = useRef(null);

  function settle() {
    const element = scroller.current;
    if (following.current) element.scrollTop = element.scrollHeight;
    else if (kept.current !== null) element.scrollTop = element.scrollHeight - kept.current;
    top.current = element.scrollTop;
    kept.current = null;
  }
  useLayoutEffect(settle, [turns]);
  useLayoutEffect(() => {
    const sizes = new ResizeObserver(() => following.current && settle());
    for (const element of [scroller.current, scroller.current.firstChild]) sizes.observe(element);
    return () => sizes.disconnect();
  }, []);

  return {
    scroller,
    // A scroll event comes late, when the thread may have grown again, so only a move upwards counts as leaving.
    onScroll({ target }) {
      const isAtEnd = target.scrollHeight - target.scrollTop - target.clientHeight < NEAR_END;
      following.current = isAtEnd || (following.current && target.scrollTop >= top.current);
      top.current = target.scrollTop;
    },
    toEnd: () => (following.current = true),
    /** Call it just before earlier turns are put above, so that the view does not move. */
    keepPlace: () => (kept.current = scroller.current && scroller.current.scrollHeight - scroller.current.scrollTop),
  };
}
