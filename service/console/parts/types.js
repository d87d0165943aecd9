// The types of event that a rule reads, and that no source has sent: a misspelling, or a log that is not connected.

// It is null while nothing can be said: no event has come, or a source's types are unknown.
export function typesSent(sources) {
  return sources.length && sources.every((one) => one.types) ? new Set(sources.flatMap((one) => one.types)) : null;
}

export const unsentTypes = (rule, sent) => (sent && rule.types ? rule.types.filter((type) => !sent.has(type)) : []);

export const isUnfed = (rule, sent) => rule.types?.length > 0 && unsentTypes(rule, sent).length === rule.types.length;
