// Fetches the stored events that match a filter, page by page, and counts those that are stored afterwards.

import { failureText, get, poll, visible } from "../network.js";

const MOST_COUNTED = 99; // new events. Beyond that, the unit is not asked again
const STORE_WAS_REPLACED = 410;
const BAD_FILTER = 400;

// `listener` has these functions:
//   show(events, {isFirst, zone})   adds older events, or with `isFirst` replaces all
//   showProgress({isLoading, isAtEnd, isEmpty, problem})
//   showNew(text)                   says how many new events wait, or gets "" for none
export class EventFeed {
  constructor(section, pageSize, listener) {
    this.section = section;
    this.pageSize = pageSize;
    this.listener = listener;
    this.search = null;
    poll(2, () => this.check(), () => {}, { within: section });
  }

  // Starts again at the newest event. Answers that are still on their way belong to the old search, and are ignored.
  restart(filter = this.search.filter) {
    this.search = { filter, older: null, newer: null, shown: 0, newCount: 0, isAtEnd: false, isLoading: false };
    this.listener.showNew("");
    return this.loadOlder();
  }

  async loadOlder() {
    const search = this.search;
    if (search.isLoading || search.isAtEnd) return;
    search.isLoading = true;
    search.error = null;
    this.showProgress();
    try {
      await this.fillPage(search);
    } catch (error) {
      search.error = error;
    }
    search.isLoading = false;
    if (search !== this.search) return;
    if (search.error && !search.older) this.listener.show([], { isFirst: true }); // those shown are of another filter
    this.showProgress();
  }

  // The unit answers after a short time even if it has found little, so one page may take several requests.
  async fillPage(search) {
    const wanted = search.shown + this.pageSize;
    while (search.shown < wanted && !search.isAtEnd) {
      await visible(this.section);
      const answer = await ask(search.filter, "newest", wanted - search.shown, search.older);
      if (search !== this.search) return;
      this.listener.show(answer.events, { isFirst: !search.older, zone: answer.zone });
      search.newer ??= answer.newest;
      search.older = answer.cursor;
      search.shown += answer.events.length;
      search.isAtEnd = answer.at_end;
    }
  }

  async check() {
    const search = this.search;
    if (!search || search.isLoading || search.error?.status === BAD_FILTER) return;
    if (search.error && !search.shown) return this.restart();
    if (search.newCount > MOST_COUNTED) return;
    let answer;
    try {
      answer = await ask(search.filter, "oldest", MOST_COUNTED + 1, search.newer);
    } catch (error) {
      if (error.status === STORE_WAS_REPLACED && search === this.search) await this.restart();
      return; // the page's heading says so if the unit is gone
    }
    if (search !== this.search) return;
    search.newer = answer.cursor;
    search.newCount += answer.events.length;
    if (!search.newCount) return;
    if (!search.shown) return this.restart(); // an empty list has nothing that could move
    this.listener.showNew(search.newCount > MOST_COUNTED ? `${MOST_COUNTED}+ new` : `${search.newCount} new`);
  }

  showProgress() {
    const { isLoading, isAtEnd, shown, error } = this.search;
    const problem = error && failureText(error);
    this.listener.showProgress({ isLoading, isAtEnd, isEmpty: !shown, problem });
  }
}

function ask(filter, order, limit, cursor) {
  const query = new URLSearchParams(filter);
  query.set("order", order);
  query.set("limit", limit);
  if (cursor) query.set("after", cursor);
  return get(`events?${query}`);
}
