// The names of owners.

export const VISITOR_PREFIX = "threadkeep:visitor:";

/** Whether this is an anonymous visitor, who is not signed in to the site that holds the widget. */
export const isVisitor = (owner) => owner.startsWith(VISITOR_PREFIX);

/** Whether this is a person or a channel in Slack. */
export const isFromSlack = (owner) => owner.startsWith("slack:");
