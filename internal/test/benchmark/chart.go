package main

import (
	"fmt"
	"html"
	"strings"
)

// The chart has no background, and colours that stand out on white and on black,
// because an image cannot learn the theme of the page that shows it.
const (
	ink = "#737c88"

	chartWidth = 800
	chartTop   = 88
	rowHeight  = 36
	barsLeft   = 180
	barsWidth  = 440
)

// series are the bars of one workload, from the top.
var series = []struct {
	name   string
	colour string
	y      int // from the top of the workload's row
	height int
}{
	{sinterName, "#2f81f7", 0, 15},
	{duckName, "#c98a12", 17, 4},
	{icebergGoName, "#2a9d76", 23, 4},
}

// A canvas collects the elements of an SVG image.
type canvas struct{ strings.Builder }

func (c *canvas) text(x float64, y int, attributes, text string) {
	fmt.Fprintf(c, `<text x="%.1f" y="%d" %s>%s</text>`+"\n", x, y, attributes, html.EscapeString(text))
}

func (c *canvas) bar(x float64, y int, width float64, height int, colour string) {
	fmt.Fprintf(c, `<rect x="%.1f" y="%d" width="%.1f" height="%d" rx="1.5" fill="%s"/>`+"\n",
		x, y, width, height, colour)
}

// chart draws each engine's speed relative to Spark's, on a linear scale, as SVG.
func (rep report) chart() string {
	var c canvas
	bottom := chartTop + rowHeight*len(rep.results)
	fmt.Fprintf(&c, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" `+
		`role="img" font-family="Helvetica, Arial, sans-serif" font-size="13" fill="%s">`+"\n",
		chartWidth, bottom+22, ink)

	const title = "Times as fast as a warm Spark"
	c.WriteString("<title>" + title + "</title>\n")
	c.text(barsLeft, 22, `font-size="17" font-weight="bold"`, title)
	if mean, n := rep.mean(); n > 0 {
		subtitle := fmt.Sprintf("Wall time at TPC-H scale %g. Sinter's geometric mean is %s×.", rep.scale, tenths(mean))
		c.text(barsLeft, 42, "", subtitle)
	}
	for i, s := range series {
		x := float64(barsLeft + 100*i)
		c.bar(x, 59, 11, 11, s.colour)
		c.text(x+17, 69, "", s.name)
	}
	c.text(chartWidth-70, 69, `text-anchor="end"`, "Sinter")
	c.text(chartWidth-8, 69, `text-anchor="end"`, "Spark")

	unit := barsWidth / rep.fastest()
	for i, r := range rep.results {
		c.workload(r, chartTop+rowHeight*i, unit)
	}
	fmt.Fprintf(&c, `<path d="M%.1f %d V%d" stroke="%s" stroke-dasharray="3 3"/>`+"\n",
		barsLeft+unit, chartTop-6, bottom, ink)
	c.text(barsLeft+unit, bottom+15, `text-anchor="middle"`, "Spark, 1×")
	c.WriteString("</svg>\n")
	return c.String()
}

// workload draws the row of one workload. The unit is the width of a bar that is as fast as Spark.
func (c *canvas) workload(r *result, top int, unit float64) {
	line := top + 12
	c.text(barsLeft-10, line, `text-anchor="end"`, r.title)
	for _, s := range series {
		if speedup, ok := r.speedup(s.name); ok {
			c.bar(barsLeft, top+s.y, speedup*unit, s.height, s.colour)
		}
	}
	if speedup, ok := r.speedup(sinterName); ok {
		style := `font-weight="bold" fill="` + series[0].colour + `"`
		c.text(barsLeft+max(1, speedup)*unit+6, line, style, tenths(speedup)+"×")
		c.text(chartWidth-70, line, `text-anchor="end"`, r.seconds(sinterName)+" s")
		c.text(chartWidth-8, line, `text-anchor="end"`, r.seconds(sparkName)+" s")
	}
}

// fastest returns the greatest speedup on the chart, which sets its scale.
func (rep report) fastest() float64 {
	fastest := 1.0
	for _, r := range rep.results {
		for _, s := range series {
			speedup, _ := r.speedup(s.name)
			fastest = max(fastest, speedup)
		}
	}
	return fastest
}
