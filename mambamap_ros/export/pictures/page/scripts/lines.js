// Drawing and picking lines. A line is a shape's points in the plane of one viewport.

const LEAST_STEP_PIXELS = 1.5, MARGIN_PIXELS = 20;

function boxOf(points) {
  let [left, low, right, high] = [Infinity, Infinity, -Infinity, -Infinity];
  for (let i = 0; i < points.length; i += 2) {
    left = Math.min(left, points[i]);
    right = Math.max(right, points[i]);
    low = Math.min(low, points[i + 1]);
    high = Math.max(high, points[i + 1]);
  }
  return [left, low, right, high];
}

function lineOf(shape, points = shape.points) {
  return { shape, points, box: boxOf(points) };
}

function transformed(points, [a, b, c, d, e, f]) {
  return points.map((value, i) => (i % 2 ? b * points[i - 1] + d * value + f : a * value + c * points[i + 1] + e));
}

function within(lines, [left, low, right, high]) {
  return lines.filter(({ box }) => box[0] <= right && box[2] >= left && box[1] <= high && box[3] >= low);
}

// Leaves out what is off the screen or finer than a pixel, so the work grows with the screen and not with the drive.
function strokeLines(pen, view, lines, { colour, width, alpha = 1, dashes = [] }) {
  const [a, b, c, d, e, f] = view.matrix, right = view.width + MARGIN_PIXELS, bottom = view.height + MARGIN_PIXELS;
  const sidesOf = (x, y) => (x < -MARGIN_PIXELS) | ((x > right) << 1) | ((y < -MARGIN_PIXELS) << 2) | ((y > bottom) << 3);
  Object.assign(pen, { strokeStyle: colour, lineWidth: width, globalAlpha: alpha, lineJoin: "bevel" });
  pen.setLineDash(dashes);
  pen.beginPath();
  for (const { points } of within(lines, view.box(MARGIN_PIXELS))) {
    let lastX, lastY, lastSides, isDown = false;
    for (let i = 0; i < points.length; i += 2) {
      const x = a * points[i] + c * points[i + 1] + e, y = b * points[i] + d * points[i + 1] + f;
      if (i + 2 < points.length && Math.abs(x - lastX) + Math.abs(y - lastY) < LEAST_STEP_PIXELS) continue;
      const sides = sidesOf(x, y), isSeen = i > 0 && !(sides & lastSides);
      if (isSeen && !isDown) pen.moveTo(lastX, lastY);
      if (isSeen) pen.lineTo(x, y);
      isDown = isSeen;
      lastX = x;
      lastY = y;
      lastSides = sides;
    }
  }
  pen.stroke();
  pen.globalAlpha = 1;
  pen.setLineDash([]);
}

// Each style in its colour. At a `boldness` of 0 all lines are one pixel wide, which is by far the quickest to draw.
function drawShapes(pen, view, lines, { boldness, alpha = 1 }) {
  const byStyle = Map.groupBy(lines, (line) => line.shape.style);
  for (const style of [...styles.values()].sort((one, other) => one.width - other.width)) {
    // Thin styles are for reference, and stay in the background.
    const look = style.width > 1 ? { width: Math.max(1, boldness * style.width), alpha } : { width: 1, alpha: 0.65 * alpha };
    for (const [isCarried, some] of Map.groupBy(byStyle.get(style) ?? [], (line) => line.shape.carriedOver)) {
      strokeLines(pen, view, some, { ...look, colour: style.colour, dashes: isCarried ? [7, 5] : [] });
    }
  }
}

// Around each point the ellipse of its 90% intervals, which are along axes turned by `yaw`.
function drawBands(pen, view, lines, yaw, alpha) {
  const turn = -(view.angle + yaw), cos = Math.cos(turn), sin = Math.sin(turn), reach = run.sigmas * view.scale;
  const { matrix, width, height } = view, near = within(lines, view.box(3 * reach));
  for (const [style, some] of Map.groupBy(near, (line) => line.shape.style)) {
    pen.beginPath();
    for (const { shape: { sigma }, points } of some) {
      const at = transformed(points, matrix);
      // From point i to the rim of its ellipse, where that is furthest in the direction (x, y).
      const rim = (i, x, y) => {
        const u = (cos * x + sin * y) * sigma[i], v = (cos * y - sin * x) * sigma[i + 1];
        const factor = reach / (Math.hypot(u, v) || 1), along = u * sigma[i] * factor, across = v * sigma[i + 1] * factor;
        return [at[i] + cos * along - sin * across, at[i + 1] + sin * along + cos * across];
      };
      for (let i = 0; i < sigma.length; i += 2) {
        const next = Math.min(i + 2, sigma.length - 2), x = at[next + 1] - at[i + 1], y = at[i] - at[next];
        const slack = reach * Math.max(sigma[i], sigma[i + 1]) + Math.hypot(x, y);
        if (at[i] < -slack || at[i] > width + slack || at[i + 1] < -slack || at[i + 1] > height + slack) continue;
        // Both go clockwise, so that one fill covers their union evenly.
        pen.moveTo(at[i] + reach * sigma[i] * cos, at[i + 1] + reach * sigma[i] * sin);
        pen.ellipse(at[i], at[i + 1], reach * sigma[i], reach * sigma[i + 1], turn, 0, 2 * Math.PI);
        pen.moveTo(...rim(i, x, y));
        for (const corner of [rim(next, x, y), rim(next, -x, -y), rim(i, -x, -y)]) pen.lineTo(...corner);
      }
    }
    Object.assign(pen, { fillStyle: style.colour, globalAlpha: alpha });
    pen.fill();
  }
  pen.globalAlpha = 1;
}

function drawHighlight(pen, view, line, colour) {
  strokeLines(pen, view, [line], { colour: "#fff", width: 8 });
  strokeLines(pen, view, [line], { colour: "#000", width: 6 });
  strokeLines(pen, view, [line], { colour, width: 3 });
}

function drawHighlights(pen, view, lines, picks) {
  for (const line of lines.filter(({ shape }) => picks.some((pick) => pick?.shape === shape))) {
    drawHighlight(pen, view, line, line.shape.style.colour);
  }
}

// The nearest line within `pixels` of a place on the screen, and the index of its nearest point.
function nearestLine(view, lines, place, pixels) {
  const [x, y] = view.toPlane(...place);
  let best = null, least = pixels / view.scale;
  for (const line of within(lines, [x - least, y - least, x + least, y + least])) {
    // From its edge, so that a thick line wins over a thin one that runs with it.
    const { points, shape } = line, thickness = (shape?.style.width ?? 0) / view.scale;
    for (let i = 0; i + 2 < points.length; i += 2) {
      const toX = x - points[i], toY = y - points[i + 1];
      const alongX = points[i + 2] - points[i], alongY = points[i + 3] - points[i + 1];
      const share = clamp((toX * alongX + toY * alongY) / (alongX ** 2 + alongY ** 2 || 1), 0, 1);
      const distance = Math.hypot(toX - share * alongX, toY - share * alongY) - thickness;
      if (distance <= least) [best, least] = [{ shape, point: i / 2 + Math.round(share) }, distance];
    }
  }
  return best && { ...best, pixels: least * view.scale };
}
