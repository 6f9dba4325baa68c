package peers

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"
)

// A Fault is what a Proxy does to a request.
type Fault int

// The faults.
const (
	NoFault   Fault = iota
	Busy            // answer 503 in the server's place
	Reset           // reset the connection; the server sees nothing
	DropReply       // let the server act, and close the connection without its reply
	CutBody         // pass on the first half of the reply's body
)

// A Request is one that a Proxy has seen.
type Request struct {
	Method string
	URL    *url.URL
	Fault  Fault
}

// A Proxy stands on loopback between an HTTP server and its clients, to add latency and faults.
// It passes the Host header on, so that signed requests stay valid. It is safe for concurrent use.
type Proxy struct {
	URL string // http://127.0.0.1:PORT

	target    *url.URL
	server    *http.Server
	transport *http.Transport

	mu       sync.Mutex
	latency  time.Duration
	pick     func(*http.Request) Fault
	requests []Request
}

// StartProxy starts a proxy for the server at a URL, with no latency and no faults.
func StartProxy(target string) (*Proxy, error) {
	u, err := url.Parse(target)
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}

	p := &Proxy{
		URL:       "http://" + listener.Addr().String(),
		target:    u,
		transport: &http.Transport{MaxIdleConnsPerHost: 256, DisableCompression: true},
	}
	p.server = &http.Server{Handler: http.HandlerFunc(p.serve), ReadHeaderTimeout: time.Minute}
	go func() { _ = p.server.Serve(listener) }() // It ends with Close.
	return p, nil
}

// Delay makes each request wait before it is passed on.
func (p *Proxy) Delay(latency time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.latency = latency
}

// Inject has pick choose each request's fault, one request at a time. With nil there are none.
func (p *Proxy) Inject(pick func(*http.Request) Fault) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.pick = pick
}

// Randomly returns a function for Inject that gives a share of the requests one of the faults.
func Randomly(random *rand.Rand, share float64, faults ...Fault) func(*http.Request) Fault {
	return func(*http.Request) Fault {
		if random.Float64() >= share {
			return NoFault
		}
		return faults[random.IntN(len(faults))]
	}
}

// Requests returns the requests that have arrived since it was last called.
func (p *Proxy) Requests() []Request {
	p.mu.Lock()
	defer p.mu.Unlock()
	requests := p.requests
	p.requests = nil
	return requests
}

// Close stops the proxy.
func (p *Proxy) Close() error {
	defer p.transport.CloseIdleConnections()
	return p.server.Close()
}

// admit records a request, and decides what happens to it.
func (p *Proxy) admit(r *http.Request) (Fault, time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	fault := NoFault
	if p.pick != nil {
		fault = p.pick(r)
	}
	p.requests = append(p.requests, Request{Method: r.Method, URL: r.URL, Fault: fault})
	return fault, p.latency
}

func (p *Proxy) serve(w http.ResponseWriter, r *http.Request) {
	fault, latency := p.admit(r)
	time.Sleep(latency)
	switch fault {
	case Busy:
		_, _ = io.Copy(io.Discard, r.Body) // Otherwise the client may see a broken pipe and not the reply.
		const slowDown = "<Error><Code>SlowDown</Code><Message>Reduce your request rate.</Message></Error>"
		http.Error(w, slowDown, http.StatusServiceUnavailable)
	case Reset:
		if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			_ = conn.(*net.TCPConn).SetLinger(0) // At worst the close is an orderly one.
			_ = conn.Close()
		}
	default:
		p.forward(w, r, fault)
	}
}

// forward passes a request on. It carries on if the client gives up, as a server would that has
// the whole request.
func (p *Proxy) forward(w http.ResponseWriter, r *http.Request, fault Fault) {
	// The reply may begin before the transport has seen the end of the request.
	_ = http.NewResponseController(w).EnableFullDuplex()
	out := r.Clone(context.WithoutCancel(r.Context()))
	out.URL.Scheme = p.target.Scheme
	out.URL.Host = p.target.Host
	out.RequestURI = ""
	reply, err := p.transport.RoundTrip(out)
	if err != nil {
		http.Error(w, fmt.Sprint("proxy: ", err), http.StatusBadGateway)
		return
	}
	defer reply.Body.Close()

	// A panic with ErrAbortHandler is how a handler closes its connection.
	tooShortToCut := fault == CutBody && reply.ContentLength < 2
	if fault == DropReply || tooShortToCut {
		_, _ = io.Copy(io.Discard, reply.Body) // This waits for the server to finish.
		panic(http.ErrAbortHandler)
	}

	for name, values := range reply.Header {
		w.Header()[name] = slices.Clone(values)
	}
	w.WriteHeader(reply.StatusCode)
	if fault == CutBody {
		_, _ = io.CopyN(w, reply.Body, reply.ContentLength/2) // The connection ends either way.
		_ = http.NewResponseController(w).Flush()
		panic(http.ErrAbortHandler)
	}
	if _, err := io.Copy(w, reply.Body); err != nil {
		panic(http.ErrAbortHandler)
	}
}
