// Stands in for a pager in docker-compose.yml: prints each alert that Alertmanager sends.
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';

const [port, host] = process.argv.slice(2);

createServer(async (request, response) => {
  try {
    for (const { status, labels, annotations } of (await json(request)).alerts)
      console.log(status, labels.severity, JSON.stringify(annotations.summary));
  } catch {
    response.statusCode = 400;
  }
  response.end();
}).listen(Number(port), host);
