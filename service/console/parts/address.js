// All that a view shows is in the address, so that a copy of it shows the same.

export function address(view, parameters = {}) {
  const search = new URLSearchParams(Object.entries(parameters).filter(([, value]) => value != null && value !== ""));
  return search.size ? `#${view}?${search}` : `#${view}`;
}

export const currentView = () => location.hash.slice(1).split("?")[0];

// Notes what a view has come to show, unless the user has gone on to another.
export function remember(view, parameters) {
  if (currentView() !== view) return;
  history.replaceState(null, "", address(view, parameters));
  dispatchEvent(new Event("addressed"));
}
