// What the labelling page says about how far the work is.

const count = (number) => number.toLocaleString("en");
const share = (part) => `${(100 * part).toFixed(1)}%`;

export const leftOf = ({ total, decided, unreadable }) => Math.max(total - decided - unreadable, 0);

export function howFar(progress) {
  const { total, decided, embedded, unreadable, sure, table } = progress;
  return [
    `${count(decided)} of ${count(total)} decided, in ${table}.`,
    sure && `The model is sure of about ${count(sure)} more.`,
    embedded < total && `Looked at ${count(embedded)} so far.`,
    unreadable && `${count(unreadable)} can't be read.`,
  ].filter(Boolean).join(" ");
}

export function checked({ checked, needed, judged, wrong, interval }) {
  const done = `Checked ${checked} of ${Math.max(needed, checked)}.`;
  if (!judged) return done;
  const [low, high] = interval.map(share);
  return `${done} ${wrong} wrong of ${judged}: ${share(wrong / judged)} (95% interval ${low} to ${high}).`;
}

// A heading and its lines, for the last view.
export function finishing(progress) {
  const { outcome, advice, spot_check: check, embedded, total } = progress;
  if (outcome?.state === "running") return ["Finishing\u2026", "This takes a while. Keep Keyout running."];
  if (outcome) return [outcome.state === "done" ? "Finished." : "Not finished.", ...outcome.lines];
  if (embedded < total) return ["Not yet.", "Keyout is still looking at the photos. You can label meanwhile."];
  const left = leftOf(progress);
  if (advice === "finish") {
    const basis = left ? `The model will answer for the other ${count(left)}. ${checked(check)}` : "Everything is labelled.";
    return ["Ready to finish.", basis, "Finishing writes the model, its report and the final table."];
  }
  if (!left) return ["Nothing has a name yet.", "Give some photos a name under Labelled."];
  const more = check.needed - check.checked;
  return [
    "First, the error must be measured.",
    `${count(left)} have no label. Check ${more} of them, drawn at random, or label them all.`,
  ];
}
