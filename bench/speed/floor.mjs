// The least that Node.js can do with the same bodies: read each one and step over its spans.
import { createServer } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { gunzipSync } from 'node:zlib';
import { PbfReader } from 'pbf';

let spans = 0;
const inScope = (field) => void (field === 2 && spans++);
const inResource = (field, _, reader) => void (field === 2 && reader.readMessage(inScope));
const inRequest = (field, _, reader) => void (field === 1 && reader.readMessage(inResource));

createServer(async (request, response) => {
  if (request.method === 'GET') return response.end(String(spans));
  const body = await buffer(request);
  new PbfReader(request.headers['content-encoding'] ? gunzipSync(body) : body).readFields(inRequest);
  return response.end();
}).listen(Number(process.argv[2]), '127.0.0.1', () => console.error('listening'));
