// A double click or a held key acts once. By the second time, another control may be in that place: the next row's
// Done, or Stop where Send was. A control that is meant to be pressed quickly, such as a zoom, has `data-repeats`.

function ignore(event) {
  if (!event.target.closest("button, a, [role=option]") || event.target.closest("[data-repeats]")) return;
  event.preventDefault();
  event.stopPropagation();
}

export function ignoreRepeats() {
  addEventListener("click", (event) => event.detail > 1 && ignore(event), true);
  addEventListener("keydown", (event) => event.repeat && event.key === "Enter" && ignore(event), true);
}
