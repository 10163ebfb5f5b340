// A worker, as a browser slows the timers of a hidden page to one a minute.
onmessage = ({ data: milliseconds }) => setInterval(() => postMessage(null), milliseconds);
