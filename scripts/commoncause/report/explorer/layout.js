// Where a graph's nodes and arrows go. Nodes stand in rows, each below its parents. An arrow that
// passes a row gets a lane of its own there, so that it runs through no node.

const GAP = 12; // between neighbours in a row

// Each node's row. Nodes that would make a row wider than `room` go further down.
function rowsOf(parents, widths, room) {
  const [row, taken, order] = [[], [], []];
  const fits = (v, r) => !taken[r] || taken[r] + widths[v] <= room;
  function put(v, r) {
    row[v] = r;
    taken[r] = (taken[r] ?? 0) + widths[v] + GAP;
  }
  function place(v) {
    if (v in row) return;
    parents[v].forEach(place);
    let r = Math.max(-1, ...parents[v].map((x) => row[x])) + 1;
    while (!fits(v, r)) r++;
    put(v, r);
    order.push(v);
  }
  range(parents.length).forEach(place);
  // A root sinks to its first child, which shortens its arrows.
  for (const v of order.filter((x) => !parents[x].length)) {
    const lowest = Math.min(...row.filter((_, child) => parents[child].includes(v))) - 1;
    if (lowest === Infinity || lowest === row[v] || !fits(v, lowest)) continue;
    taken[row[v]] -= widths[v] + GAP;
    put(v, lowest);
  }
  const used = [...new Set(row)].sort((a, b) => a - b);
  return row.map((r) => used.indexOf(r));
}

const breadth = (row) => sum(row.map((x) => x.width + GAP));

// Moves a row's members as near to their neighbours on some sides as they can get without overlapping.
function settle(row, sides, width) {
  for (const member of row) {
    const near = sides.flatMap((side) => member[side]);
    member.wish = near.length ? sum(near.map((x) => x.x)) / near.length : member.x;
  }
  row.sort((a, b) => a.wish - b.wish);
  const runs = []; // of members that touch, each with how far they wish to be from the left edge
  let packed = 0;
  for (const member of row) {
    member.x = packed + (member.width + GAP) / 2;
    packed += member.width + GAP;
    let run = { members: [member], shift: member.wish - member.x };
    while (runs.length && runs.at(-1).shift > run.shift) {
      const members = [...runs.pop().members, ...run.members];
      run = { members, shift: sum(members.map((x) => x.wish - x.x)) / members.length };
    }
    runs.push(run);
  }
  for (const { members, shift } of runs) {
    for (const member of members) member.x += Math.max(0, Math.min(shift, width - packed));
  }
}

// Nodes are {x, row, width}. An arrow is the node that it leaves, its lanes, and the node that it reaches.
function layout(parents, widths, room) {
  const rows = [];
  function add(row, width) {
    const member = { row, width, x: 0, above: [], below: [] };
    (rows[row] ??= []).push(member);
    return member;
  }
  const nodes = rowsOf(parents, widths, room).map((row, v) => add(row, widths[v]));
  const lanes = nodes.map(() => []); // by row; a node's arrows share them
  const arrows = nodes.flatMap((node, v) =>
    parents[v].map((parent) => {
      const passed = range(node.row).slice(nodes[parent].row + 1);
      const path = [nodes[parent], ...passed.map((row) => (lanes[parent][row] ??= add(row, 0))), node];
      path.slice(1).forEach((member, i) => {
        if (member.above.includes(path[i])) return;
        member.above.push(path[i]);
        path[i].below.push(member);
      });
      return path;
    }),
  );
  const width = Math.max(...rows.map(breadth));
  for (const member of rows.flat()) member.x = width / 2;
  for (const _ of range(4)) {
    for (const row of rows) settle(row, ["above"], width);
    for (const row of [...rows].reverse()) settle(row, ["below"], width);
  }
  for (const _ of range(4)) for (const row of rows) settle(row, ["above", "below"], width);
  return { nodes, arrows, width, rows: rows.length };
}
