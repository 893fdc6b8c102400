import {deviceCards} from '../devices.js';
import {empty, h} from '../dom.js';
import {bench} from '../status.js';

export const noBench = () =>
  empty(
    'There is no bench',
    'This daemon serves only the store: see ',
    h('a', {href: '#/runs'}, 'the runs'),
    '. To work a bench, start it with ',
    h('code', '--bench'),
    ' and the bench’s file.',
  );

export function benchPage(signal) {
  if (!bench.present) return noBench();
  const [reason, cards] = deviceCards(signal, {detailed: true});
  return h('div.page', reason, h('div.cards', cards));
}
