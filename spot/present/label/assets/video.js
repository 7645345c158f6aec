// The open video: its prompts with their history, and its tracks as far as the server has them.

const COLOURS = ["#ffdc3c", "#6ef082", "#ff8cf0", "#5ae6ff", "#ffa046", "#beaaff", "#cdf550", "#ffa0a5", "#96fad2", "#fae1be"];
const BLOCK_FRAMES = 50;
const HISTORY = 500;

const rounded = (box) => box.map((side) => Math.round(side * 100) / 100);

// `drawn` is a list of {id, label, prompts}, and `prompts` a list of [frame, box], with a null box for an
// absence. Neither is ever changed in place, so the history only has to keep the old lists.
class Video {
  constructor(number, state) {
    this.path = `videos/${number}`;
    this.blocks = new Map();
    [this.undone, this.done] = [[], []];
    this.saving = null;
    this.selectedId = null;
    this.take(state);
    this.poll();
  }

  // With those that came from detections, and have no prompt yet.
  get objects() {
    const { drawn, state: { found } } = this;
    if (this.merged?.drawn !== drawn || this.merged.found !== found) {
      const ids = new Set(drawn.map(({ id }) => id));
      const others = found.filter(([id]) => !ids.has(id)).map(([id, label]) => ({ id, label, prompts: [] }));
      this.merged = { drawn, found, objects: [...drawn, ...others] };
    }
    return this.merged.objects;
  }

  get selected() { return this.objects.find(({ id }) => id === this.selectedId); }

  colour(object) { return COLOURS[this.objects.indexOf(object) % COLOURS.length]; }

  select(id) {
    this.selectedId = id;
    redraw();
  }

  take(state) {
    if (state.time < this.state?.time) return;
    // Most answers say nothing new, and painting for each would take a core from the person's next step.
    const shown = (each) => JSON.stringify({ ...each, time: 0, share: each?.share == null ? null : Math.floor(100 * each.share) });
    if (state.objects || shown(state) !== shown(this.state)) redraw();
    this.state = state;
    if (state.objects) this.drawn = this.stored = state.objects;
  }

  async poll() {
    clearTimeout(this.timer);
    try {
      const { version } = this.state;
      const state = document.hidden ? this.state : await request(this.path, { version });
      if (!this.saving && version === this.state.version) {
        if (state.version !== version) this.takeOthers(state, "The boxes were changed elsewhere, and are shown as they are now.");
        else this.take({ ...state, objects: null });
      }
      if (this.trouble) redraw();
      this.trouble = null;
    } catch (error) {
      this.trouble = error.message;
      redraw();
    }
    clearTimeout(this.timer);
    const isBusy = !this.trouble && (this.state.share != null || !this.state.is_counted);
    if (!this.isClosed) this.timer = setTimeout(() => this.poll(), isBusy ? 100 : 1000);
  }

  // Undoing across another's edit would overwrite it, so the history ends there.
  takeOthers(state, message) {
    [this.undone, this.done] = [[], []];
    this.take(state);
    tell(message);
  }

  async close() {
    await this.saving;
    this.isClosed = true;
  }

  // Editing

  edit(objects, frame) {
    this.done = [...this.done.slice(-HISTORY), { objects: this.drawn, selectedId: this.selectedId, frame }];
    this.undone = [];
    this.replace(objects);
  }

  // Undoes or redoes, and returns the frame on which that edit was made.
  travel(from, to) {
    const step = from.pop();
    if (!step) return null;
    to.push({ ...step, objects: this.drawn, selectedId: this.selectedId });
    this.selectedId = step.selectedId;
    this.replace(step.objects);
    return step.frame;
  }

  // Returns whether it could be done.
  change(object, changes, frame) {
    if (!object.prompts.length && !changes.prompts?.length) return tell("This object comes from detections. Accept or draw a box of it first.");
    const changed = this.objects.map((each) => (each.id === object.id ? { ...object, ...changes } : each));
    this.edit(changed.filter(({ prompts }) => prompts.length), frame);
    return true;
  }

  // `box` is null for an absence, and undefined to take the frame's prompt away.
  setPrompt(object, frame, box) {
    const own = box === undefined ? [] : [[frame, box && rounded(box)]];
    const prompts = [...object.prompts.filter(([at]) => at !== frame), ...own].sort(([a], [b]) => a - b);
    const first = prompts.findIndex(([, each]) => each);
    this.change(object, { prompts: first < 0 ? [] : prompts.slice(first) }, frame);
  }

  add(frame, box) {
    let number = this.drawn.length + 1;
    while (this.drawn.some(({ id }) => id === `${number}`)) number += 1;
    const label = (this.selected ?? this.drawn.at(-1))?.label ?? null;
    this.edit([...this.drawn, { id: `${number}`, label, prompts: [[frame, rounded(box)]] }], frame);
    this.select(`${number}`);
  }

  replace(objects) {
    this.drawn = objects;
    this.saving ??= this.save().finally(() => {
      this.saving = null;
      this.poll();
      redraw();
    });
    redraw();
  }

  // Edits that are made while one is on its way go together in the next request.
  async save() {
    try {
      while (this.stored !== this.drawn) {
        const sent = this.drawn;
        const state = await request(`${this.path}/prompts`, {}, { version: this.state.version, objects: sent });
        this.stored = sent;
        this.take(sent === this.drawn ? state : { ...state, objects: null });
      }
    } catch (error) {
      const { version } = this.state;
      const kept = this.done.findLastIndex(({ objects }) => objects === this.stored);
      if (kept >= 0) this.selectedId = this.done.splice(kept)[0].selectedId;
      this.drawn = this.stored;
      const state = await request(this.path, { version }).catch(() => this.state);
      if (state.version !== version) this.takeOthers(state, error.message);
      else tell(`Not saved: ${error.message}`);
    }
  }

  async setScale(pixels_per_unit) {
    await this.saving;
    await request(`${this.path}/scale`, {}, { pixels_per_unit, was: this.state.scale }).catch(({ message }) => tell(message));
    this.poll();
  }

  // Tracks

  // {box, confidence, state, isFinal}, where `state` may also be "gone"; null where the object has no row.
  rowAt(object, frame) {
    const [at, drawn] = object.prompts.findLast(([each]) => each <= frame) ?? [];
    if (at === frame && drawn) return { box: drawn, confidence: 1, state: "prompted", isFinal: true };
    const row = this.block(frame).rows?.get(object.id)?.[frame % BLOCK_FRAMES];
    const isFinal = Boolean(row?.[3]) && !this.saving;
    if (drawn === null && !isFinal) return { box: null, state: "gone", isFinal: true };
    return row ? { box: row[0], confidence: row[1], state: row[2] === "prompted" ? "tracked" : row[2], isFinal } : null;
  }

  // The rows around a frame. Old ones are shown until the new have come.
  block(frame) {
    const start = frame - (frame % BLOCK_FRAMES);
    const block = this.blocks.get(start) ?? {};
    const changes = `${this.state.changes}`;
    this.blocks.delete(start);
    this.blocks.set(start, block);
    if (this.blocks.size > 8) this.blocks.delete(this.blocks.keys().next().value);
    if (block.changes !== changes && !block.loading) {
      block.loading = request(`${this.path}/tracks`, { start, stop: start + BLOCK_FRAMES })
        .then((rows) => (block.rows = new Map(rows)), () => {})
        .finally(() => {
          Object.assign(block, { changes, loading: null });
          redraw();
        });
    }
    return block;
  }
}
