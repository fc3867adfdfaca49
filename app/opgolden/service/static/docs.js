import { authorization } from "./api.js";

SwaggerUIBundle({
  url: "openapi.json",
  dom_id: "#swagger",
  deepLinking: true,
  tryItOutEnabled: true,
  defaultModelsExpandDepth: 0,
  validatorUrl: null, // the default is another host
  // A key given on the page at / serves here too, unless Authorize has set one.
  requestInterceptor: (request) => ({ ...request, headers: { ...authorization(), ...request.headers } }),
});
