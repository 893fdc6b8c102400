// The search of runs: words, and the days between which they were submitted.
import {h, labelled} from '../dom.js';

const own = ['name', 'tag', 'status'];
const assignment = /([^\s="]+)=(?:"([^"]*)"?|(\S*))/g;

/** The start of a local day, `later` days after the one given, in seconds since 1970. 0 for none. */
function midnight(day, later) {
  if (!day) return 0;
  const moment = new Date(`${day}T00:00`);
  return moment.setDate(moment.getDate() + later) / 1000 || 0;
}

export function searchBox() {
  const words = h('input', {
    type: 'search',
    placeholder: 'Search text, or sample=W1*',
    title: 'Text in a name, tag, note or field. Also FIELD=PATTERN, name=PATTERN, tag=TAG and status=STATUS',
    'aria-label': 'Search',
  });
  const [since, until] = ['Since', 'Until'].map((label) => h('input', {type: 'date', 'aria-label': label}));
  return {
    elements: [words, labelled('From', since), labelled('to', until)],
    isInUse: () => [words, since, until].some(({value}) => value.trim() !== ''),
    /** As the API's Search. */
    request() {
      const given = [...words.value.matchAll(assignment)].map(([, key, quoted, plain]) => [key, quoted ?? plain]);
      return {
        ...Object.fromEntries(given.filter(([key]) => own.includes(key))),
        fields: Object.fromEntries(given.filter(([key]) => !own.includes(key))),
        text: words.value.replace(assignment, '').trim(),
        since: midnight(since.value, 0),
        before: midnight(until.value, 1),
      };
    },
  };
}
