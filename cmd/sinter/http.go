package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"syscall"

	"github.com/spf13/pflag"

	"github.com/sinter/sinter/cmd/internal/healthcache"
	"github.com/sinter/sinter/cmd/internal/web"
	"github.com/sinter/sinter/procedures/service"
)

// noHTTP is the value of --http that opens no port.
const noHTTP = "off"

// An httpPort holds the flags of the HTTP port, and its socket once that is open.
type httpPort struct {
	flag     *pflag.Flag
	address  string
	cfg      web.Config
	listener net.Listener // nil if there is none
	taken    bool         // there is none because the default address was in use
}

// newHTTPPort declares the port's flags, with a default address and the words for what it serves.
func newHTTPPort(flags *pflag.FlagSet, address, serves string) *httpPort {
	p := &httpPort{}
	flags.StringVar(&p.address, "http", address, "the `address` of "+serves+", or "+noHTTP)
	flags.StringSliceVar(&p.cfg.Hosts, "http-host", nil,
		"the host `names` under which that address is called, besides localhost")
	p.flag = flags.Lookup("http")
	return p
}

// listen opens the socket. With onlyLocal it refuses to be reachable from other machines.
func (p *httpPort) listen(o *options, svc *service.Service, onlyLocal bool) error {
	if p.address == noHTTP {
		return nil
	}
	p.cfg.Catalog = o.service.Catalog
	p.cfg.Service = svc
	p.cfg.Health = healthcache.New(svc.Health)
	p.cfg.Log = o.log

	addr, err := net.ResolveTCPAddr("tcp", p.address)
	if err != nil {
		return fmt.Errorf("--http: %w; give an address such as 127.0.0.1:8306, or %s", err, noHTTP)
	}
	// An --http-host suggests a proxy, whose clients would all seem to come from loopback.
	reachable := !addr.IP.IsLoopback() || len(p.cfg.Hosts) > 0
	if onlyLocal && reachable {
		return fmt.Errorf(
			"root has no password, so the console takes only a loopback address and no --http-host; set %s",
			passwordVariable)
	}

	listener, err := net.ListenTCP("tcp", addr)
	if errors.Is(err, syscall.EADDRINUSE) && !p.flag.Changed {
		p.taken = true
		return nil
	}
	if err != nil {
		return fmt.Errorf("--http: %w", err)
	}
	host, _, _ := net.SplitHostPort(p.address) // It has been resolved.
	p.listener = listener
	p.cfg.Hosts = append(p.cfg.Hosts, host)
	return nil
}

// tasks returns what serves the port, if it is open.
func (p *httpPort) tasks() []task {
	if p.taken {
		p.cfg.Log.Warn("there is no console, since its usual address is taken; give another as --http",
			"http", p.address)
	}
	if p.listener == nil {
		return nil
	}
	scheme := "http"
	if p.cfg.Certificate != nil {
		scheme = "https"
	}
	p.cfg.Log.Info("serving HTTP", "url", scheme+"://"+p.listener.Addr().String())

	serve := func(ctx context.Context) error { return web.Serve(ctx, p.listener, p.cfg) }
	refreshHealth := func(ctx context.Context) error {
		p.cfg.Health.Run(ctx)
		return nil
	}
	return []task{serve, refreshHealth}
}
