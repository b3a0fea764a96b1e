//! Draws any graph from top to bottom. Edges that skip a row bow to the right, and those that lead back to the left.

use std::collections::BTreeMap;

use cogwheel_api::Graph;
use maud::{Markup, html};

use super::words::text;

const NODE_WIDTH: i32 = 104;
const NODE_HEIGHT: i32 = 30;
const ROW_HEIGHT: i32 = 60;
const COLUMN_WIDTH: i32 = 120;
/// Room on each side for the bows and their labels.
const MARGIN: i32 = 88;
const LINE_HEIGHT: i32 = 12;

/// The conditions of the edges from one node to another, by their indexes.
type Edges = BTreeMap<(usize, usize), Vec<String>>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
struct Place {
    row: i32,
    /// Of its centre, from the middle of the picture.
    x: i32,
}

/// `visited` nodes are tinted, and the `active` one is lit. In the chat, the script moves the light.
pub(crate) fn draw(graph: &Graph, visited: &[&str], active: Option<&str>) -> Markup {
    let edges = edges(graph);
    let places = lay_out(graph.nodes.len(), &edges);
    let side = places.iter().map(|place| place.x).max().unwrap_or(0) + NODE_WIDTH / 2;
    let height = places.iter().map(|place| place.row).max().unwrap_or(0) * ROW_HEIGHT + NODE_HEIGHT;
    let view = format!("{} -6 {} {}", -side - MARGIN, 2 * (side + MARGIN), height + 12);
    let in_words: Vec<_> = graph.edges.iter().map(|edge| format!("{} to {}", edge.from, edge.to)).collect();
    html! {
        svg.graph viewBox=(view) role="img" aria-label={ "The graph " (graph.name) ": " (in_words.join(", ")) } {
            marker id="arrow" viewBox="0 0 8 8" refX="7" refY="4" markerWidth="6" markerHeight="6" orient="auto" {
                path d="M0 0L8 4L0 8z" {}
            }
            @for (&(from, to), conditions) in &edges { (edge(places[from], places[to], side, conditions)) }
            @for (node, place) in graph.nodes.iter().zip(&places) {
                @let id = node.id.as_str();
                g.node.visited[visited.contains(&id)].active[active == Some(id)] data-id=(id) {
                    title { (node.fields.get("description").map_or(id, text)) }
                    rect x=(place.x - NODE_WIDTH / 2) y=(place.row * ROW_HEIGHT) width=(NODE_WIDTH) height=(NODE_HEIGHT) rx="8" {}
                    text x=(place.x) y=(place.row * ROW_HEIGHT + NODE_HEIGHT / 2) { (id) }
                }
            }
        }
    }
}

fn edges(graph: &Graph) -> Edges {
    let index = |id: &str| graph.nodes.iter().position(|node| node.id == id);
    let mut edges = Edges::new();
    for edge in &graph.edges {
        if let Some(ends) = index(&edge.from).zip(index(&edge.to)) {
            edges.entry(ends).or_default().extend(edge.condition.iter().map(|name| name.replace('_', " ")));
        }
    }
    edges
}

/// A node's row is the length of the longest path to it, not counting edges that close a cycle.
fn lay_out(nodes: usize, edges: &Edges) -> Vec<Place> {
    let (mut seen, mut finished) = (vec![false; nodes], Vec::new());
    for node in 0..nodes {
        explore(node, edges, &mut seen, &mut finished);
    }
    let (mut rows, mut placed) = (vec![0; nodes], vec![false; nodes]);
    for &from in finished.iter().rev() {
        placed[from] = true;
        for to in successors(from, edges).filter(|&to| !placed[to]) {
            rows[to] = rows[to].max(rows[from] + 1);
        }
    }
    let in_row = |row: i32, among: &[i32]| among.iter().map(|&other| i32::from(other == row)).sum::<i32>();
    let x = |node: usize, row| (2 * in_row(row, &rows[..node]) + 1 - in_row(row, &rows)) * COLUMN_WIDTH / 2;
    rows.iter().enumerate().map(|(node, &row)| Place { row, x: x(node, row) }).collect()
}

fn successors(node: usize, edges: &Edges) -> impl Iterator<Item = usize> {
    edges.range((node, 0)..(node + 1, 0)).map(|(&(_, to), _)| to)
}

fn explore(node: usize, edges: &Edges, seen: &mut [bool], finished: &mut Vec<usize>) {
    if !std::mem::replace(&mut seen[node], true) {
        successors(node, edges).for_each(|next| explore(next, edges, seen, finished));
        finished.push(node);
    }
}

fn edge(from: Place, to: Place, side: i32, conditions: &[String]) -> Markup {
    let (top, bottom) = (from.row * ROW_HEIGHT, to.row * ROW_HEIGHT);
    let middle = (top + bottom + NODE_HEIGHT) / 2;
    let (path, label_x) = if to.row == from.row + 1 {
        let start = top + NODE_HEIGHT;
        (format!("M{} {start}C{0} {middle} {1} {middle} {1} {bottom}", from.x, to.x), (from.x + to.x) / 2)
    } else {
        let direction = if to.row > from.row { 1 } else { -1 };
        let (start, end) = (top + NODE_HEIGHT / 2 + 4 * direction, bottom + NODE_HEIGHT / 2 - 4 * direction);
        let reach = ((to.row - from.row).abs() * 26).clamp(if direction > 0 { 26 } else { 56 }, MARGIN - 10);
        let (bow, rim) = (direction * (side + reach), direction * NODE_WIDTH / 2);
        let path = format!("M{} {start}C{bow} {start} {bow} {end} {} {end}", from.x + rim, to.x + rim);
        (path, direction * (side + reach * 3 / 4))
    };
    let first_line = middle - conditions.iter().skip(1).map(|_| LINE_HEIGHT / 2).sum::<i32>() - 2;
    html! {
        g.edge {
            path d=(path) marker-end="url(#arrow)" {}
            @for (line, condition) in (0..).zip(conditions) { text x=(label_x) y=(first_line + line * LINE_HEIGHT) { (condition) } }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_graph_is_laid_out_with_no_two_nodes_in_one_place() {
        // A diamond with a shortcut, a cycle and a loop, and a node that nothing reaches.
        let edges = [(0, 1), (0, 2), (0, 3), (1, 3), (2, 3), (3, 0), (2, 2)].map(|ends| (ends, Vec::new()));
        let places: Vec<_> = lay_out(5, &edges.into()).iter().map(|place| (place.row, place.x)).collect();
        assert_eq!(places, [(0, -60), (1, -60), (1, 60), (2, 0), (0, 60)]);
        assert_eq!(lay_out(0, &Edges::new()), []);
    }
}
