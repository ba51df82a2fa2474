// A paged list from the server. It holds as many pages as the user has asked to see.

export class Listing {
  items = [];
  hasMore = false;
  #fetchPage;
  #pageSize;
  #onChange;
  #pages = 1;
  #requests = 0;

  constructor(api, route, field, pageSize, onChange, query = {}) {
    this.#fetchPage = async (page) =>
      (await api.get(route, { ...query, offset: page * pageSize, limit: pageSize }))[field];
    this.#pageSize = pageSize;
    this.#onChange = onChange;
  }

  async refresh() {
    const request = ++this.#requests;
    const pages = await Promise.all(Array.from({ length: this.#pages }, (_, page) => this.#fetchPage(page)));
    if (request !== this.#requests) return;
    this.items = [...new Map(pages.flat().map((item) => [item.id, item])).values()];
    this.hasMore = pages.at(-1).length === this.#pageSize;
    this.#onChange();
  }

  extend() {
    this.#pages++;
    return this.refresh();
  }
}
