// Preact's own modules import each other by bare name, which needs an inline import map. Its UMD builds do not.
import htm from "../vendor/htm/htm.module.js";

export const { cloneElement, createContext, h, render } = globalThis.preact;
export const { useContext, useEffect, useErrorBoundary, useId, useLayoutEffect, useMemo, useRef, useState } =
  globalThis.preactHooks;
export const html = htm.bind(h);
