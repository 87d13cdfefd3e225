// What a plugin's screen imports as "./console.js". These names are public: see docs/guide/16-more-hooks.md.
export { path, timezone } from "./lib/api.js";
export { useDraft } from "./lib/drafts.js";
export {
  compact, count, date, dateTime, dollars, duration, excerpt, number, percent, relationName, sum, words,
} from "./lib/format.js";
export { useAction, useListener, useLoad, usePages, useRefresh, useSession } from "./lib/hooks.js";
export { html, useEffect, useMemo, useRef, useState } from "./lib/preact.js";
export { go, link } from "./lib/route.js";
export {
  Badge, Button, Choice, Empty, Facts, Field, Icon, Inherited, Loaded, Notice, Page, Problem, When,
} from "./parts/basics.js";
export { DailyBars, Meter } from "./parts/charts.js";
export { Dialog, FormDialog, TypedConfirmation } from "./parts/dialog.js";
export { DraftDialog, useForm } from "./parts/form.js";
export { Markdown } from "./parts/markdown.js";
export { MemoryById, MemoryLink } from "./parts/memory.js";
export { Detail as MemoryDetail } from "./screens/vault/detail.js";
export { toast } from "./parts/toast.js";
