// Package browser tests the binary's HTTP port with real clients: headless
// Chromium on the console, and Prometheus on the metrics.
package browser
