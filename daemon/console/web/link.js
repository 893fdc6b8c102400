// The link to the daemon. Every call is one of its gRPC API, in protobuf's JSON mapping.

const wrongToken = 4401;
// A later challenge could be the daemon's, passed on by a program that had the port before it.
const longestHandshake = 2000;
// Firefox refuses an address of a megabyte.
const longestAddress = 1e6;
// The daemon drops a tab with over 64 calls waiting. The urgent ones never wait for room.
const mostCalls = 40;
const urgent = new Set(['Bench/Stop', 'Bench/Status', 'Bench/Renew', 'Bench/Release']);
const acting = new Set([
  'Bench/Set',
  'Bench/Show',
  'Bench/Home',
  'Runs/Submit',
  'Runs/Calibrate',
  'Runs/Resume',
  'Runs/Confirm',
]);
// JSON has these as text: 64-bit integers, and limits that may be infinite.
const numeric = new Set(['run', 'point', 'points', 'planned_points', 'id', 'parent', 'low', 'high', 'number']);

/** `state` is 'connecting', 'up', 'down' or 'refused'. It sends 'change'. */
export const link = Object.assign(new EventTarget(), {state: 'connecting', client: ''});

const waiting = new Map();
const held = [];
let socket;
// It outlasts the daemon, so it is never stored: any page that is later loaded from this address could read it.
let restartKey;
let lastId = 0;
let stops = 0;
const actions = new Set();

const lost = () => Object.assign(new Error('There is no link to the daemon.'), {cause: 'no_link'});

function become(state) {
  link.state = state;
  link.dispatchEvent(new Event('change'));
}

/** Moves a token, and whatever `moveTo` sent along, from the address bar into this tab's storage. */
export function takeToken() {
  const [, token, carried] = location.hash.match(/^#token=(\w+)(?:&carried=(.*))?$/) ?? [];
  if (!token) return;
  const {page = '', ...stored} = JSON.parse(decodeURIComponent(carried ?? '{}'));
  Object.assign(sessionStorage, stored, {token});
  restartKey = undefined;
  history.replaceState(null, '', `/${page}`);
  if (link.state === 'refused') connect();
}

/**
 * Follows to a new daemon's own address. Whoever had the port in between may have left a service worker for this one,
 * so the new token is never stored here.
 */
function moveTo(host, token) {
  const encoded = (stored) => encodeURIComponent(JSON.stringify({...stored, page: location.hash, token: undefined}));
  const all = encoded(sessionStorage);
  const carried = all.length < longestAddress ? all : encoded({});
  location.replace(`http://${host}:${location.port}/#token=${token}&carried=${carried}`);
}

async function proof(challenge) {
  const bytes = (text) => new TextEncoder().encode(text);
  const hmac = {name: 'HMAC', hash: 'SHA-256'};
  const key = await crypto.subtle.importKey('raw', bytes(restartKey ?? sessionStorage.token), hmac, false, ['sign']);
  const digest = new Uint8Array(await crypto.subtle.sign(hmac, key, bytes(challenge)));
  return Array.from(digest, (byte) => byte.toString(16).padStart(2, '0')).join('');
}

/** A run's `fields` are the user's own text, whatever their names. */
function withNumbers(message) {
  for (const [key, value] of Object.entries(message)) {
    if (typeof value === 'string' && numeric.has(key)) message[key] = Number(value);
    else if (value && typeof value === 'object' && key !== 'fields') withNumbers(value);
  }
  return message;
}

function receive(buffer) {
  let end = new Uint8Array(buffer).indexOf(10) + 1;
  const {id, replies, parts, failure} = withNumbers(JSON.parse(new TextDecoder().decode(buffer.slice(0, end))));
  const {resolve, reject} = waiting.get(id);
  waiting.delete(id);
  held.shift()?.();
  if (failure) return reject(Object.assign(new Error(), failure));
  for (const [index, name, size] of parts) {
    replies[index][name] = buffer.slice(end, end + size);
    end += size;
  }
  resolve(replies);
}

export function connect() {
  if (!sessionStorage.token) return become('refused');
  if (link.state === 'refused') become('connecting');
  const own = new WebSocket(`ws://${location.host}/calls`);
  const began = Date.now();
  socket = own;
  own.binaryType = 'arraybuffer';
  own.onmessage = async (challenge) => {
    if (restartKey && Date.now() - began > longestHandshake) return own.close();
    own.onmessage = (welcome) => {
      own.onmessage = (answer) => receive(answer.data);
      const [client, token, key, host] = welcome.data.split('\n');
      if (!/^\w+\.lightbench\.localhost$/.test(host)) return own.close();
      if (host !== location.hostname) return moveTo(host, token);
      [link.client, sessionStorage.token, restartKey] = [client, token, key];
      become('up');
    };
    own.send(`${await proof(challenge.data)} secrets`);
  };
  own.onclose = ({code}) => {
    become(code === wrongToken ? 'refused' : 'down');
    for (const {reject} of waiting.values()) reject(lost());
    waiting.clear();
    for (const wake of held.splice(0)) wake();
    if (code !== wrongToken) setTimeout(connect, 500);
  };
}

// A page that is left may be kept in the browser's cache, and must not keep its light.
addEventListener('pagehide', () => socket?.close());

/** For a command that takes several steps: the function that it gives throws once Stop has been pressed. */
export function untilStopped() {
  const before = stops;
  return () => {
    if (stops !== before) throw Object.assign(new Error('The command was stopped.'), {cause: 'cancelled'});
  };
}

/** The messages of a stream. A command is never kept for a link that comes back later. */
export async function list(method, request = {}) {
  const goOn = untilStopped();
  while (link.state === 'up' && waiting.size >= mostCalls && !urgent.has(method)) {
    await new Promise((wake) => held.push(wake));
  }
  if (link.state !== 'up') throw lost();
  if (acting.has(method)) goOn();
  socket.send(`${++lastId} ${method}\n${JSON.stringify(request)}`);
  const replies = new Promise((resolve, reject) => waiting.set(lastId, {resolve, reject}));
  if (!acting.has(method)) return replies;
  actions.add(replies);
  return replies.finally(() => actions.delete(replies));
}

export const call = async (method, request) => (await list(method, request))[0];

/** Calls overtake each other, so a command that was already on its way is stopped again until it has answered. */
export async function stopBench() {
  ++stops;
  let unanswered = [...actions];
  await call('Bench/Stop');
  while (unanswered.length > 0) {
    await Promise.race([Promise.allSettled(unanswered), sleep(200)]);
    unanswered = unanswered.filter((action) => actions.has(action));
    await call('Bench/Stop');
  }
}

/** How a request carries bytes. */
export const base64 = (blob) =>
  new Promise((resolve, reject) =>
    Object.assign(new FileReader(), {
      onload: ({target}) => resolve(target.result.slice(target.result.indexOf(',') + 1)),
      onerror: () => reject(new Error(`${blob.name} has changed, or cannot be read. Choose it again.`)),
    }).readAsDataURL(blob),
  );

export const sleep = (milliseconds) => new Promise((wake) => setTimeout(wake, milliseconds));

/**
 * Runs `action` again and again until `signal` aborts, resting in between. The page only ever asks, so one that is
 * hidden or stalled costs the daemon nothing. `report` hears of each outcome: an error, or nothing.
 */
export async function repeat(signal, rest, action, report = () => {}) {
  while (!signal.aborted) {
    if (link.state !== 'up' || document.hidden) {
      await sleep(200);
      continue;
    }
    try {
      await action();
      if (!signal.aborted) report();
      if (rest > 0) await sleep(rest);
    } catch (error) {
      if (signal.aborted) return;
      if (!error.cause) reportError(error);
      if (error.cause !== 'no_link') report(error);
      await sleep(Math.max(rest, 400));
    }
  }
}
