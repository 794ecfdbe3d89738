// usage: node doorman.js PORT UPSTREAM KEY
// Puts TLS and an API key in front of a gRPC server, as Temporal Cloud does.
const fs = require('node:fs');
const http2 = require('node:http2');

const [port, address, key] = process.argv.slice(2);
const upstream = http2.connect(`http://${address}`);
const tls = { key: fs.readFileSync('key.pem'), cert: fs.readFileSync('cert.pem') };
const UNAUTHENTICATED = { 'grpc-status': '16', 'grpc-message': 'unknown key' };

function pass(stream, headers) {
  stream.on('error', () => {});
  if (headers.authorization !== `Bearer ${key}`) {
    const refusal = { ':status': 200, 'content-type': 'application/grpc', ...UNAUTHENTICATED };
    return stream.respond(refusal, { endStream: true });
  }
  const call = upstream.request({ ...headers, ':scheme': 'http' }).on('error', () => stream.close());
  let trailers = {};
  call.on('trailers', (sent) => (trailers = sent));
  call.on('response', (reply) => {
    if (stream.closed) return;
    if ('grpc-status' in reply) return stream.respond(reply, { endStream: true });
    stream.respond(reply, { waitForTrailers: true });
    call.pipe(stream.on('wantTrailers', () => stream.sendTrailers(trailers)));
  });
  stream.on('close', () => call.close(http2.constants.NGHTTP2_CANCEL)).pipe(call);
}

const server = http2.createSecureServer(tls).on('stream', pass);
server.listen(Number(port), '127.0.0.1', () => console.error('listening'));
