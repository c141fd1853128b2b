// The map from above: the drive's global map, with one frame's own map over it.

const VEHICLE = [-1, 0.9, 2.8, 0.9, 3.7, 0, 2.8, -0.9, -1, -0.9, -1, 0.9];
const PATH = { colour: "#7d848e", width: 1, dashes: [] }, RANGE = { colour: "#6b727c", width: 1, dashes: [2, 4] };
const OTHER_PART_ALPHA = 0.5, BAND_ALPHA = 0.16;
const LEAST_DETAIL_SCALE = 1.5; // Pixels for a metre, below which a road's lines run together.

const mapView = new Viewport($("map"), { yIsUp: true, scales: [1e-5, 400] });

const isShown = ({ shape }) => !state.hidden.has(shape.style.name) && !state.hidden.has(shape.facts.class);
const shownParts = () => (state.onePart && state.place.part ? [state.place.part] : state.drive.parts);
const globalLines = (part) => (state.hidden.has("global") ? [] : part.lines.filter(isShown));

function fromVehicle(points, size = 1) {
  const { x, y, yaw } = state.place, cos = size * Math.cos(yaw), sin = size * Math.sin(yaw);
  return transformed(points, [cos, sin, -sin, cos, x, y]);
}

function frameLines() {
  if (state.hidden.has("frame")) return [];
  return state.frame.shapes.map((shape) => lineOf(shape, fromVehicle(shape.points))).filter(isShown);
}

function rangeOutline() {
  const [x, y] = state.frame.range.map((side) => side / 2);
  return fromVehicle([x, y, -x, y, -x, -y, x, -y, x, y]);
}

function fitMap() {
  const lines = shownParts().flatMap((part) => [...part.lines, ...part.paths]);
  const covered = $("legend").open && hasRoomForLegend() ? $("legend").offsetWidth : 0;
  mapView.fit([...lines.flatMap((line) => line.points), ...rangeOutline()], 0.92, covered);
}

function turnMap() {
  const { yaw, part } = state.place;
  mapView.angle = Math.PI / 2 - ($("heading-up").checked ? yaw : part?.north ?? Math.PI / 2);
}

function centreOnVehicle() {
  Object.assign(mapView, { x: state.place.x, y: state.place.y, isFitted: false });
}

function zoomToVehicle() {
  centreOnVehicle();
  mapView.scale = Math.min(mapView.width, mapView.height) / Math.max(...state.frame.range);
}

function drawVehicle(pen, view, outline, isKnown) {
  strokeLines(pen, view, [lineOf(null, outline)], { colour: isKnown ? "#14161a" : TROUBLE, width: 2 });
  pen.fillStyle = INK;
  if (isKnown) pen.fill();
}

function drawPart(pen, part) {
  const lines = globalLines(part), alpha = part === state.place.part ? 1 : OTHER_PART_ALPHA;
  const hasBands = !state.hidden.has("global-bands") && mapView.scale > LEAST_DETAIL_SCALE;
  if (hasBands) drawBands(pen, mapView, lines, 0, BAND_ALPHA * alpha);
  if (!state.hidden.has("path")) strokeLines(pen, mapView, part.paths, PATH);
  drawShapes(pen, mapView, lines, { boldness: mapView.scale > LEAST_DETAIL_SCALE ? 0.75 : 0, alpha });
  drawHighlights(pen, mapView, lines, [state.chosen, state.pointed]);
}

function namePart(pen, part) {
  const [x, y] = mapView.toScreen(...part.paths[0].points);
  outlinedText(pen, partName(part), x + 8, y + 16, INK);
}

function drawMap() {
  const pen = penFor(mapView.canvas, GROUND), { part, yaw, isKnown } = state.place, lines = frameLines();
  const frame = part ?? { axes: ["x", "y"], north: null }, grid = gridOf(mapView, frame.axes);
  strokeLines(pen, mapView, grid, { colour: GRID, width: 1 });
  if (!state.hidden.has("bands")) drawBands(pen, mapView, lines, yaw, BAND_ALPHA);
  for (const each of shownParts()) drawPart(pen, each);
  if (!state.hidden.has("range")) strokeLines(pen, mapView, [lineOf(null, rangeOutline())], RANGE);
  drawShapes(pen, mapView, lines, { boldness: 1.75 });
  drawHighlights(pen, mapView, lines, [state.chosen, state.pointed]);
  if (!state.hidden.has("vehicle")) drawVehicle(pen, mapView, fromVehicle(VEHICLE, Math.max(1, 4 / mapView.scale)), isKnown);
  if (state.drive.parts.length > 1) for (const each of shownParts()) namePart(pen, each);
  drawAxes(pen, mapView, grid, frame);
  const up = Math.round(((frame.north ?? 0) + mapView.angle) * (180 / Math.PI) + 720) % 360;
  const arrow = `${frame.north === null ? frame.axes[0] : "North"} points ${up}° anticlockwise from the right`;
  mapView.canvas.ariaLabel = `The map from above. ${arrow}.`;
}

// A frame's line is wider than the global map's, and wins where they lie together.
function lineOnMap(place, pixels) {
  const own = nearestLine(mapView, frameLines(), place, pixels);
  const merged = nearestLine(mapView, shownParts().flatMap(globalLines), place, pixels);
  return own && !(merged?.pixels < own.pixels - 2) ? own : merged;
}

// The index of the frame that was mapped at a place on the screen, or -1.
function frameOnPath(place, pixels) {
  if (state.hidden.has("path") || !nearestLine(mapView, shownParts().flatMap((part) => part.paths), place, pixels)) return -1;
  const [x, y] = mapView.toPlane(...place), parts = new Set(shownParts());
  const distances = state.drive.places.map((at) => (at.isKnown && parts.has(at.part) ? Math.hypot(at.x - x, at.y - y) : Infinity));
  return distances.reduce((best, distance, i) => (distance < distances[best] ? i : best), 0);
}

// Each entry is a key of `state.hidden`, its text, and how to draw a sample of it.
function legendEntries() {
  const sample = (look) => (pen, view) => strokeLines(pen, view, [lineOf(null, [-13, 0.5, 13, 0.5])], look);
  const band = (alpha) => sample({ colour: INK, width: 12, alpha: 1.5 * alpha });
  const vehicle = (pen, view) => drawVehicle(pen, view, transformed(VEHICLE, [5, 0, 0, 5, -7, 0]), true);
  const highlight = (pen, view) => drawHighlight(pen, view, lineOf(null, [-13, 0, 13, 0]), INK);
  return [
    ...[...styles.values()].map(({ name, colour, width }) => [name, name, sample({ colour, width: width > 1 ? 3 : 1 })]),
    ["frame", "this frame's map", sample({ colour: INK, width: 3 })],
    [null, "line missed, carried over", sample({ colour: INK, width: 3, dashes: [7, 5] })],
    ["bands", "this frame's 90% bands", band(BAND_ALPHA)],
    ["range", "this frame's range", sample(RANGE)],
    ["global", "global map", sample({ colour: INK, width: 1.5 })],
    ...(state.drive.parts.length > 1 ? [[null, "global map's other parts", sample({ colour: INK, width: 1, alpha: OTHER_PART_ALPHA })]] : []),
    ["global-bands", "global map's 90% bands", band(BAND_ALPHA)],
    [null, "line chosen or pointed at", highlight],
    ["path", "path driven", sample(PATH)],
    ["vehicle", "vehicle; hollow with no pose", vehicle],
    [null, "grid, in metres", sample({ colour: "#4a505a", width: 1 })],
  ];
}

function showLegend() {
  $("legend").replaceChildren($("legend").firstElementChild);
  if (!$("legend").open) return;
  for (const [key, text, drawSample] of legendEntries()) {
    const box = make("input", { type: "checkbox", name: key ?? "", checked: !state.hidden.has(key) }), canvas = make("canvas");
    box.style.visibility = key ? "" : "hidden";
    box.onchange = () => {
      state.hidden[box.checked ? "delete" : "add"](key);
      redraw();
    };
    $("legend").append(make("label", {}, box, canvas, text));
    drawSample(penFor(canvas, GROUND), new Viewport(canvas, { yIsUp: true, scales: [1, 1] }));
  }
}
