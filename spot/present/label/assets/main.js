// Puts the page together, and opens videos. The address's fragment keeps the place over a reload.

const stage = new Stage(byId("stage").querySelector("canvas"));
const app = { videos: [], stage, gestures: new Gestures(stage), timelines: new Timelines(), review: new Review() };

async function openVideo(number, { frame, object } = {}) {
  const closing = app.video?.close();
  const turn = (app.turn = {});
  if (app.player) app.player.isPlaying = false;
  Object.assign(app, { number, video: null, player: null, notice: "Opening\u2026" });
  for (const part of [app.timelines, app.review]) part.reset();
  app.gestures.cancel();
  stage.fit();
  paintVideos();
  byId("videos").querySelector("[aria-current]")?.scrollIntoView({ block: "nearest" });
  document.title = `${app.videos[number].id} \u00b7 SPOT label`;
  try {
    await closing;
    const state = await request(`videos/${number}`);
    if (app.turn !== turn) return;
    app.video = new Video(number, state);
    app.player = new Player(app.video);
    app.video.select(object ?? null);
    app.review.wished = { object, frame: Number(frame) };
    await app.player.seek(Number(frame ?? state.objects[0]?.prompts[0][0]) || 0);
  } catch (error) {
    if (app.turn === turn) app.notice = error.message;
  }
  redraw();
  listVideos();
}

async function listVideos() {
  const listing = await request("videos").catch(() => null);
  if (!listing) return;
  app.videos = listing.videos;
  if (byId("command").textContent !== listing.command) byId("command").replaceChildren(...unbrokenWords(listing.command));
  byId("run").hidden = !listing.videos.some(({ has_prompts, has_truth }) => has_prompts || has_truth);
  paintVideos();
}

function rememberPlace() {
  if (!app.player?.picture) return;
  const { selectedId: object } = app.video;
  history.replaceState(null, "", `#${new URLSearchParams({ video: app.videos[app.number].id, frame: app.player.frame, ...(object && { object }) })}`);
}

// The list changes when a video does, and a long one is not worth fetching otherwise.
let listedFor, seenWhenListed;
function keepListFresh() {
  const now = app.video && `${app.video.state.version} ${app.video.state.share == null}`;
  const isBusyElsewhere = app.videos.some(({ share }, number) => share != null && number !== app.number);
  if (now !== listedFor || (!document.hidden && isBusyElsewhere)) listVideos();
  else if (app.review.seen.length !== seenWhenListed) paintVideos();
  seenWhenListed = app.review.seen.length;
  listedFor = now;
}

painters.push(...[stage, app.gestures, app.timelines, app.review].map((part) => () => part.paint()), paintHeader, paintObject);
listenToKeys();
listenToFields();
new ResizeObserver(redraw).observe(stage.canvas);
addEventListener("beforeunload", (event) => app.video?.saving && event.preventDefault());
setInterval(() => [rememberPlace(), keepListFresh()], 700);

const wished = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
await listVideos();
await openVideo(Math.max(app.videos.findIndex(({ id }) => id === wished.video), 0), wished);
