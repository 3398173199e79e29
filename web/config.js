// Settings of the buyer's page. Browsers download this file, so keep secrets out of it.
export default {
  shopName: "Flash Shop",

  // The nginx location that holds `seckill;`, on the page's own origin.
  api: "/seckill/",

  // Where a buyer signs in. {next} becomes the percent-encoded path to come back to.
  loginUrl: "/login?next={next}",

  // A picture per sale, such as { "spring-drop": "/images/runner.jpg" }. Other sales get a drawing.
  images: {},

  // Where you publish the output of `seckill sale draw-report`, on the page's own origin.
  drawReportUrl: "/draws/{sale}.json",

  // Leave this out when the login sets a cookie. Otherwise return the buyer's JWT, or null if
  // nobody is signed in.
  // bearer: () => sessionStorage.getItem("jwt"),
};
