import { render } from 'preact';
import { App } from './app.tsx';
import { followLinks } from './lib/address.ts';
import { stayLive } from './lib/live.ts';
import './styles/index.css';

followLinks();
stayLive();
render(<App />, document.body);
